/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/procfs.h"

#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pid_t pp_pid_from(struct pp_span text)
{
    uint64_t number;

    return pp_span_number(text, 10, &number) && number <= INT_MAX ? (pid_t)number : -1;
}

char *pp_hostname(const struct pp_root *root)
{
    struct pp_file file;

    if (pp_root_read(root, &file, "/proc/sys/kernel/hostname") != 0)
        return NULL;
    file.text[strcspn(file.text, "\n")] = '\0';
    return file.text;
}

int pp_read_briefly(pid_t pid, const char *name, char *buffer, size_t size, struct pp_span *text)
{
    char path[64];

    (void)snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    ssize_t length = read(fd, buffer, size);
    int error = length < 0 ? -errno : 0;
    close(fd);
    *text = (struct pp_span){buffer, error ? 0 : (size_t)length};
    return error;
}

bool pp_descriptor_is(pid_t pid, int descriptor, const char *name)
{
    char path[64], target[64];

    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)pid, descriptor);
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 && pp_span_is((struct pp_span){target, (size_t)length}, name);
}

static void classify(struct pp_span target, struct pp_descriptors *found)
{
    uint64_t number;

    if (pp_span_is(target, "anon_inode:[io_uring]"))
        found->has_ring = true;
    else if (pp_span_skip(&target, "/dev/infiniband/uverbs") &&
             pp_span_number(target, 10, &number) && number < 64)
        found->uverbs |= (uint64_t)1 << number;
}

int pp_scan_descriptors(pid_t pid, const char *wanted, struct pp_descriptors *found)
{
    char path[32], target[64];
    int error = 0;

    *found = (struct pp_descriptors){.wanted = -1};
    (void)snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    for (const struct dirent *entry; !error && found->wanted < 0 && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, target, sizeof target);
        struct pp_span name = {target, length < 0 ? 0 : (size_t)length};
        if (length < 0 && errno == EACCES)
            error = -EACCES;
        else if (wanted && pp_span_is(name, wanted))
            found->wanted = pp_pid_from(pp_span_of(entry->d_name));
        else
            classify(name, found);
    }
    closedir(folder);
    return error;
}

pid_t pp_other_thread(pid_t pid, const char *wanted)
{
    enum { MAX_THREADS_TRIED = 16 };
    struct pp_descriptors open = {.wanted = -1};
    struct pp_names tasks;
    pid_t found = pid;
    char path[32];

    (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    (void)pp_root_list(&pp_live_root, path, &tasks);
    for (size_t i = 0; i < tasks.count && i < MAX_THREADS_TRIED && open.wanted < 0; i++) {
        pid_t task = pp_pid_from(pp_span_of(tasks.items[i]));
        if (task != pid && pp_scan_descriptors(task, wanted, &open) != -ENOENT)
            found = task;
    }
    pp_names_free(&tasks);
    return found;
}
