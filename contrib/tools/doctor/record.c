/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/record.h"

#include "contrib/tools/common/output.h"
#include "opal/util/compiler.h"
#include "opal/util/parse/span.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int require_empty(const char *path)
{
    DIR *folder = opendir(path);
    int error = 0;

    if (!folder)
        return -errno;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            error = -ENOTEMPTY;
    closedir(folder);
    return error;
}

int record_open(struct recorder *recorder, const char *folder)
{
    if (mkdir(folder, 0777) != 0) {
        int error = errno == EEXIST ? require_empty(folder) : -errno;
        if (error)
            return error;
    }
    *recorder = (struct recorder){.fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    return recorder->fd < 0 ? -errno : 0;
}

static void note_outcome(struct recorder *recorder, bool succeeded)
{
    if (!succeeded && !recorder->error)
        recorder->error = -errno;
}

int record_close(struct recorder *recorder, pid_t pid)
{
    char name[16];

    (void)snprintf(name, sizeof name, "%d", (int)pid);
    if (pid)
        note_outcome(recorder, symlinkat(name, recorder->fd, "proc/self") == 0);
    close(recorder->fd);
    return recorder->error;
}

/* Creates the folders before the last slash, and returns the path within the recording. Paths come
   partly from the examined machine: one that climbs gives NULL. */
static const char *make_way(struct recorder *recorder, const char *path)
{
    char folder[PATH_MAX];

    path += strspn(path, "/");
    if (!recorder || strlen(path) >= sizeof folder || pp_span_lists(pp_span_of(path), '/', ".."))
        return NULL;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        note_outcome(recorder, mkdirat(recorder->fd, folder, 0777) == 0 || errno == EEXIST);
    }
    return path;
}

void record_folder(struct recorder *recorder, const char *path)
{
    if ((path = make_way(recorder, path)))
        note_outcome(recorder, mkdirat(recorder->fd, path, 0777) == 0 || errno == EEXIST);
}

void record_presence(struct recorder *recorder, const char *path)
{
    if ((path = make_way(recorder, path)))
        note_outcome(recorder,
                     mknodat(recorder->fd, path, S_IFREG | 0666, 0) == 0 || errno == EEXIST);
}

void record_file(struct recorder *recorder, const char *path, struct pp_span text,
                 const struct timespec *modified)
{
    if (!(path = make_way(recorder, path)))
        return;
    int fd =
        openat(recorder->fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    FILE *file = fd < 0 ? NULL : pp_need(fdopen(fd, "w"));

    note_outcome(recorder, file && fwrite(text.start, 1, text.length, file) == text.length &&
                               fflush(file) == 0);
    if (file && modified)
        (void)futimens(fd, (const struct timespec[]){*modified, *modified});
    if (file)
        note_outcome(recorder, fclose(file) == 0);
}

static void keep_whole(FILE *kept, struct pp_span text, __attribute__((unused)) const char *keys)
{
    (void)fwrite(text.start, 1, text.length, kept);
}

static bool starts_with_any(struct pp_span piece, const char *keys)
{
    for (struct pp_span rest = pp_span_of(keys), key; pp_span_cut(&rest, ',', &key);)
        if (piece.length >= key.length && memcmp(piece.start, key.start, key.length) == 0)
            return true;
    return false;
}

static void keep_lines(FILE *kept, struct pp_span text, const char *keys)
{
    for (struct pp_span line; pp_span_cut(&text, '\n', &line);)
        if (starts_with_any(line, keys))
            (void)fprintf(kept, "%.*s\n", PP_SPAN_ARGS(line));
}

static void keep_cgroup_mounts(FILE *kept, struct pp_span text, const char *type)
{
    for (struct pp_span line; pp_span_cut(&text, '\n', &line);)
        if (memmem(line.start, line.length, type, strlen(type)))
            (void)fprintf(kept, "%.*s\n", PP_SPAN_ARGS(line));
}

/* Only that these variables are set matters, so even their values stay behind. */
static void keep_names(FILE *kept, struct pp_span text, const char *keys)
{
    for (struct pp_span entry, name; pp_span_cut(&text, '\0', &entry);)
        if (starts_with_any(entry, keys) && pp_span_cut(&entry, '=', &name) && entry.length)
            (void)fprintf(kept, "%.*s=set%c", PP_SPAN_ARGS(name), '\0');
}

/* The fields after the start time include addresses. */
static void keep_up_to_start_time(FILE *kept, struct pp_span text,
                                  __attribute__((unused)) const char *keys)
{
    const char *name_end = memrchr(text.start, ')', text.length);
    struct pp_span rest = text, word;

    pp_span_advance(&rest, name_end ? (size_t)(name_end - text.start) + 1 : 0);
    for (int field = 3; field <= 22; field++)
        (void)pp_span_word(&rest, &word);
    (void)fprintf(kept, "%.*s\n", (int)(rest.start - text.start), text.start);
}

static const struct {
    const char *pattern;
    void (*keep)(FILE *kept, struct pp_span text, const char *keys);
    const char *keys;
} policy[] = {
    {"/proc/*/environ", keep_names, "KUBERNETES_SERVICE_HOST=,SLURMD_NODENAME="},
    {"/proc/*/limits", keep_lines, "Limit ,Max locked memory"},
    {"/proc/*/status", keep_lines,
     "Name:,Pid:,PPid:,Uid:,Gid:,Groups:,VmLck:,VmPin:,CapEff:,CapBnd:"},
    {"/proc/*/stat", keep_up_to_start_time, NULL},
    {"/proc/*/mountinfo", keep_cgroup_mounts, " - cgroup"},
    {"/proc/*/cgroup", keep_whole, NULL},
    {"/proc/*/comm", keep_whole, NULL},
    {"/proc/*/uid_map", keep_whole, NULL},
    {"/proc/meminfo", keep_lines, "MemTotal:"},
    {"/proc/stat", keep_lines, "btime "},
    {"/proc/sys/vm/max_map_count", keep_whole, NULL},
    {"/sys/class/infiniband/*/uevent", keep_lines, "DRIVER="},
    {"/sys/module/*/parameters/*mtt*", keep_whole, NULL},
    {"*/memory.max", keep_whole, NULL},
    {"*/memory.current", keep_whole, NULL},
    {"*/memory.*_in_bytes", keep_whole, NULL},
    {"*/rdma.max", keep_whole, NULL},
    {"*/rdma.current", keep_whole, NULL},
    {RECORD_EXTRAS "/*", keep_whole, NULL},
};

void record_system_file(void *recorder, const char *path, const struct pp_file *file, int error)
{
    struct pp_file copy;
    size_t rule = 0;

    while (rule < PP_COUNT_OF(policy) && fnmatch(policy[rule].pattern, path, 0) != 0)
        rule++;
    if (!recorder || rule == PP_COUNT_OF(policy))
        return;
    if (error) {
        /* A control group without the file has no limit, but a missing group's is unknown. */
        if (error == -ENOENT && policy[rule].pattern[0] == '*')
            (void)make_way(recorder, path);
        return;
    }
    FILE *kept = pp_need(open_memstream(&copy.text, &copy.length));
    policy[rule].keep(kept, (struct pp_span){file->text, file->length}, policy[rule].keys);
    (void)pp_need(fclose(kept) == 0 ? copy.text : NULL);
    record_file(recorder, path, (struct pp_span){copy.text, copy.length}, NULL);
    free(copy.text);
}
