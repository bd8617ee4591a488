/* SPDX-License-Identifier: BSD-3-Clause */
/* The Open MPI that loaded the plug-in: which it is, and its name for us. */
#include "contrib/openmpi/plugin.h"

#include <opal/mca/base/mca_base_var.h>
#include <opal/util/proc.h>
#include <stdarg.h>
#include <stdio.h>

static char who[128];

/* The component that has loaded us, dl dlopen, has the host's version. -1 if it does not tell. */
static int host_version(const char *part)
{
    const int *value = NULL;
    int index = mca_base_var_find(NULL, "dl", "dlopen", part);

    if (index < 0 || mca_base_var_get_value(index, &value, NULL, NULL) != OPAL_SUCCESS || !value)
        return -1;
    return *value;
}

/* The loader compares no versions. Another series may lay out any struct differently, so until the
   version is known to match, only functions are used. */
bool pp_ompi_host_matches(char *reason, size_t size)
{
    int major = host_version("major_version"), minor = host_version("minor_version");

    if (major < 0 || minor < 0) {
        snprintf(reason, size, "it was built for Open MPI %d.%d, and this one's version is unknown",
                 OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION);
        return false;
    }
    if (major != OPAL_MAJOR_VERSION || minor != OPAL_MINOR_VERSION) {
        snprintf(reason, size, "it was built for Open MPI %d.%d, and this is %d.%d",
                 OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION, major, minor);
        return false;
    }
    if (mca_rcache_base_registration_t_class.cls_sizeof != sizeof(mca_rcache_base_registration_t) ||
        opal_mutex_t_class.cls_sizeof != sizeof(opal_mutex_t)) {
        snprintf(reason, size, "it was built for an Open MPI %d.%d that was configured differently",
                 major, minor);
        return false;
    }
    return true;
}

/* In one write, which fprintf does not promise, or mpirun would mix the lines of the ranks. */
void pp_ompi_say(const char *format, ...)
{
    char message[1280], line[sizeof message + sizeof who + 16];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    snprintf(line, sizeof line, "pinpool: %s%s\n", who, message);
    fputs(line, stderr);
}

static void log_with_rank(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context;
    (void)level;
    pp_ompi_say("%s", message);
}

/* The name is copied, because the runtime is gone before the last pool closes. */
void pp_ompi_take_over_log(void)
{
    const opal_proc_t *self = opal_proc_local_get();

    if (self && self->proc_name.vpid < OPAL_VPID_MAX && opal_process_info.nodename)
        snprintf(who, sizeof who, "[%.80s rank %u] ", opal_process_info.nodename,
                 (unsigned)self->proc_name.vpid);
    pinpool_set_log_handler(log_with_rank, NULL);
}
