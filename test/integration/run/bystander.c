/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that never touches verbs. It prints what a preload must not change. */
#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static int entries_in(const char *path)
{
    DIR *directory = opendir(path);
    int count = 0;

    while (directory && readdir(directory))
        count++;
    if (directory)
        closedir(directory);
    return count;
}

static int handled_signals(void)
{
    struct sigaction action;
    int count = 0;

    for (int number = 1; number < SIGRTMIN; number++)
        count += sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
    return count;
}

static const char *home_of(const void *code)
{
    Dl_info place;

    return code && dladdr(code, &place) ? basename(place.dli_fname) : "nowhere";
}

int main(void)
{
    const unsigned char *code = (const unsigned char *)munmap;

    printf("threads=%d descriptors=%d signals=%d\n", entries_in("/proc/self/task"),
           entries_in("/proc/self/fd"), handled_signals());
    printf("munmap starts with %02x%02x%02x%02x%02x\n", code[0], code[1], code[2], code[3],
           code[4]);
    printf("libibverbs=%d libpinpool=%d\n", !!dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD),
           !!dlopen("libpinpool.so.1", RTLD_LAZY | RTLD_NOLOAD));
    printf("puts is in %s\n", home_of(dlsym(RTLD_NEXT, "puts")));
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    printf("libc's ibv_reg_mr is %s", home_of(dlsym(libc, "ibv_reg_mr")));
    printf(", %s\n", dlerror() ? "with an error" : "without an error");
    /* These two show whose RTLD_NEXT it is: the preload's own would skip the preload. */
    (void)fprintf(stderr, "next: %s %s\n", home_of(dlsym(RTLD_NEXT, "ibv_dereg_mr")),
                  home_of(dlvsym(RTLD_NEXT, "ibv_dereg_mr", "IBVERBS_1.1")));
    return 0;
}
