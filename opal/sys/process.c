/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/process.h"

#include "opal/util/parse/span.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int pp_process_read(struct pp_process process, const char *name, struct pp_file *file)
{
    if (process.pid == 0)
        return pp_root_read(process.root, file, "/proc/self/%s", name);
    return pp_root_read(process.root, file, "/proc/%d/%s", (int)process.pid, name);
}

static int own_memlock(struct pp_rlimit *limit)
{
    struct rlimit64 own;

    if (getrlimit64(RLIMIT_MEMLOCK, &own) != 0)
        return -errno;
    *limit = (struct pp_rlimit){own.rlim_cur, own.rlim_max};
    return 0;
}

int pp_process_memlock(struct pp_process process, struct pp_rlimit *limit)
{
    struct pp_span line, soft, hard;
    struct pp_rlimit found;
    struct pp_file file;

    if (pp_process_is_caller(process))
        return own_memlock(limit);
    int error = pp_process_read(process, "limits", &file);
    if (error)
        return error;
    bool valid = pp_span_field(pp_span_of(file.text), "Max locked memory", &line) &&
                 pp_span_word(&line, &soft) && pp_span_limit(soft, &found.soft) &&
                 pp_span_word(&line, &hard) && pp_span_limit(hard, &found.hard);
    free(file.text);
    if (!valid)
        return -EBADMSG;
    *limit = found;
    return 0;
}

static uint64_t first_number(struct pp_span text, const char *key, unsigned base, uint64_t missing)
{
    struct pp_span value, word;
    uint64_t number;

    bool valid = pp_span_field(text, key, &value) && pp_span_word(&value, &word) &&
                 pp_span_number(word, base, &number);
    return valid ? number : missing;
}

int pp_process_status(struct pp_process process, struct pp_process_status *status)
{
    struct pp_file file;
    int error = pp_process_read(process, "status", &file);

    if (error)
        return error;
    struct pp_span text = pp_span_of(file.text);
    *status = (struct pp_process_status){
        .uid = first_number(text, "Uid:", 10, PP_NO_ID),
        .has_ipc_lock = first_number(text, "CapEff:", 16, 0) >> CAP_IPC_LOCK & 1,
    };
    (void)pp_span_kib_field(text, "VmPin:", &status->pinned_bytes);
    (void)pp_span_kib_field(text, "VmLck:", &status->locked_bytes);
    free(file.text);
    return 0;
}

/* The initial namespace maps every id. A kernel without user namespaces has no such file. */
bool pp_process_in_user_namespace(struct pp_process process)
{
    struct pp_span inside, outside, count;
    struct pp_file file;

    if (pp_process_read(process, "uid_map", &file) != 0)
        return false;
    struct pp_span map = pp_span_of(file.text);
    bool maps_all = pp_span_word(&map, &inside) && pp_span_word(&map, &outside) &&
                    pp_span_word(&map, &count) && pp_span_is(count, "4294967295");
    free(file.text);
    return !maps_all;
}

static bool has_ipc_lock(struct pp_process process)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    struct pp_process_status status;

    if (pp_process_is_caller(process))
        return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective >> CAP_IPC_LOCK & 1;
    return pp_process_status(process, &status) == 0 && status.has_ipc_lock;
}

bool pp_process_ignores_memlock(struct pp_process process)
{
    return has_ipc_lock(process) && !pp_process_in_user_namespace(process);
}
