/* SPDX-License-Identifier: BSD-3-Clause */
/* Somebody else's preload, whose dlsym() goes straight to the C library's. */
#include <dlfcn.h>

void *dlsym(void *handle, const char *name)
{
    return ((__typeof__(dlsym) *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, name);
}
