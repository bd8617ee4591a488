/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/cgroup.h"

#include "opal/sys/lines.h"
#include "opal/util/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Version 1 shows "no memory limit" as the largest multiple of the page size. */
#define V1_UNLIMITED ((uint64_t)1 << 62)

enum version { V1, V2 };

struct resource {
    const char *controller;
    const char *limit_file[2]; /* by version */
    const char *use_file[2];
    const char *device; /* set for rdma, whose files have a line for each */
};

struct group {
    enum version version;
    char folder[PATH_MAX];
    size_t mount_length; /* the part of folder that is the mount point */
};

bool pp_cgroup_path(struct pp_span groups, const char *controller, struct pp_span *path)
{
    for (struct pp_span line, id, controllers; pp_span_cut(&groups, '\n', &line);) {
        if (!pp_span_cut(&line, ':', &id) || !pp_span_cut(&line, ':', &controllers))
            continue;
        if (*controller ? pp_span_lists(controllers, ',', controller) : !controllers.length) {
            *path = pp_span_trim(line);
            return true;
        }
    }
    return false;
}

static bool place_group(struct group *group, struct pp_span mount, struct pp_span path)
{
    if (pp_span_is(path, "/"))
        path.length = 0;
    if (mount.length + path.length >= sizeof group->folder)
        return false;
    (void)snprintf(group->folder, sizeof group->folder, "%.*s%.*s", PP_SPAN_ARGS(mount),
                   PP_SPAN_ARGS(path));
    group->mount_length = mount.length;
    return true;
}

/* A line of mountinfo: ID PARENT DEVICE TOP MOUNT-POINT ... - TYPE SOURCE OPTIONS. A container may
   mount only a subtree, whose TOP is then the start of the group's path. */
static bool place_by_mount(struct group *group, struct pp_span line, const char *controller,
                           struct pp_span path)
{
    struct pp_span word, top, mount, type, options;

    for (int i = 0; i < 4; i++)
        (void)pp_span_word(&line, &top);
    (void)pp_span_word(&line, &mount);
    while (pp_span_word(&line, &word) && !pp_span_is(word, "-"))
        continue;
    if (!pp_span_word(&line, &type) || !pp_span_word(&line, &word) ||
        !pp_span_word(&line, &options))
        return false;
    if (group->version == V2
            ? !pp_span_is(type, "cgroup2")
            : !pp_span_is(type, "cgroup") || !pp_span_lists(options, ',', controller))
        return false;
    if (pp_span_is(top, "/"))
        top.length = 0;
    if (path.length < top.length || !pp_span_equal((struct pp_span){path.start, top.length}, top))
        return false;
    struct pp_span below = {path.start + top.length, path.length - top.length};
    return (!below.length || below.start[0] == '/') && place_group(group, mount, below);
}

static void place_by_mounts(struct pp_process process, struct group *group, const char *controller,
                            struct pp_span path)
{
    struct pp_file mounts;

    if (pp_process_read(process, "mountinfo", &mounts) != 0)
        return;
    struct pp_span rest = pp_span_of(mounts.text), line;
    while (pp_span_cut(&rest, '\n', &line) && !place_by_mount(group, line, controller, path))
        continue;
    free(mounts.text);
}

static int check_mount_point(const struct pp_root *root, const struct group *group)
{
    char *mount = strndup(group->folder, group->mount_length);
    int error = mount ? pp_root_stat(root, mount, &(struct stat){0}) : -ENOMEM;

    free(mount);
    return error;
}

/* The usual mount point is tried first, as the table of mounts can take milliseconds to read. */
static int place_in_hierarchy(struct pp_process process, struct pp_span groups,
                              const char *controller, struct group *group)
{
    struct pp_span path;
    struct stat status;
    char usual[64];

    group->version = pp_cgroup_path(groups, controller, &path) ? V1 : V2;
    if (group->version == V2 && !pp_cgroup_path(groups, "", &path))
        return -ESRCH;
    if (pp_span_lists(path, '/', ".."))
        return -EXDEV;
    (void)snprintf(usual, sizeof usual, "/sys/fs/cgroup%s%s", group->version == V1 ? "/" : "",
                   group->version == V1 ? controller : "");
    if (!place_group(group, pp_span_of(usual), path))
        return -ENAMETOOLONG;
    if (pp_root_stat(process.root, group->folder, &status) == 0)
        return 0;
    place_by_mounts(process, group, controller, path);
    return check_mount_point(process.root, group);
}

static int find_group(struct pp_process process, const char *controller, struct group *group)
{
    struct pp_file groups;
    int error = pp_process_read(process, "cgroup", &groups);

    if (error)
        return error;
    error = place_in_hierarchy(process, pp_span_of(groups.text), controller, group);
    free(groups.text);
    return error;
}

static bool move_to_parent(struct group *group)
{
    char *slash = strrchr(group->folder + group->mount_length, '/');

    if (slash)
        *slash = '\0';
    return slash != NULL;
}

/* Lines such as "mlx5_0 hca_handle=2 hca_object=max". If device is "", it is set to the device with
   the fewest objects. */
static int parse_objects(struct pp_span text, char device[PP_RDMA_NAME_MAX], uint64_t *objects)
{
    bool any = !device[0];
    int error = -ENOENT;
    uint64_t number;

    for (struct pp_span line, name, word; pp_span_cut(&text, '\n', &line);) {
        if (!pp_span_word(&line, &name) || !(any || pp_span_is(name, device)))
            continue;
        while (pp_span_word(&line, &word) && !pp_span_skip(&word, "hca_object="))
            continue;
        if (!pp_span_limit(word, &number))
            return -EBADMSG;
        if (error || number < *objects) {
            (void)snprintf(device, PP_RDMA_NAME_MAX, "%.*s", PP_SPAN_ARGS(name));
            *objects = number;
            error = 0;
        }
    }
    return error;
}

/* device is NULL for memory. */
static int read_amount(const struct pp_root *root, char *device, const char *folder,
                       const char *name, uint64_t *amount)
{
    struct pp_file file;

    if (!device)
        return pp_root_read_number(root, amount, "%s/%s", folder, name);
    int error = pp_root_read(root, &file, "%s/%s", folder, name);
    if (error)
        return error;
    error = parse_objects(pp_span_of(file.text), device, amount);
    free(file.text);
    return error;
}

static uint64_t room(const struct pp_cgroup_limit *level)
{
    return level->limit.value > level->used ? level->limit.value - level->used : 0;
}

static int weigh_group(const struct pp_root *root, const struct resource *resource,
                       const struct group *group, enum pp_cgroup_choice choice,
                       struct pp_cgroup_limit *found)
{
    const char *name = resource->limit_file[group->version];
    struct pp_cgroup_limit level = {0};
    struct stat status;
    char *device = resource->device ? level.device : NULL;
    uint64_t limit = UINT64_MAX;

    if (device)
        (void)snprintf(device, sizeof level.device, "%s", resource->device);
    int error = read_amount(root, device, group->folder, name, &limit);
    if (error || limit >= V1_UNLIMITED)
        return error == -ENOENT ? 0 : error;
    pp_fact_set(&level.limit, limit, "%s/%s", group->folder, name);
    if (pp_root_stat(root, group->folder, &status) == 0)
        level.inode = status.st_ino;
    if (choice == PP_CGROUP_FULLEST)
        level.use_is_known = read_amount(root, device, group->folder,
                                         resource->use_file[group->version], &level.used) == 0;
    if (room(&level) < room(found))
        *found = level;
    return 0;
}

static void weigh_group_and_parents(const struct pp_root *root, const struct resource *resource,
                                    struct group *group, enum pp_cgroup_choice choice,
                                    struct pp_cgroup_limit *found)
{
    struct pp_fact failure = {.known = true};

    do {
        int error = weigh_group(root, resource, group, choice, found);
        if (error)
            pp_fact_unknown(&failure, "%s/%s: %s", group->folder,
                            resource->limit_file[group->version], pp_root_error(error));
    } while (move_to_parent(group));
    /* A limit that was read holds even if another group's is unreadable. But "no limit" cannot be
       claimed then. */
    if (!failure.known && found->limit.value == UINT64_MAX)
        found->limit = failure;
}

static void find_limit(struct pp_process process, const struct resource *resource,
                       enum pp_cgroup_choice choice, struct pp_cgroup_limit *found)
{
    struct group *group = calloc(1, sizeof *group); /* too large for a caller's small stack */
    int error = group ? find_group(process, resource->controller, group) : -ENOMEM;

    *found = (struct pp_cgroup_limit){0};
    pp_fact_set(&found->limit, UINT64_MAX, "no control group sets one");
    if (!error)
        weigh_group_and_parents(process.root, resource, group, choice, found);
    else if (error == -EXDEV)
        pp_fact_unknown(&found->limit, "the control group lies outside this cgroup namespace");
    else if (error != -ESRCH)
        pp_fact_unknown(&found->limit, "the control group: %s", pp_root_error(error));
    free(group);
}

void pp_cgroup_memory(struct pp_process process, enum pp_cgroup_choice choice,
                      struct pp_cgroup_limit *found)
{
    static const struct resource memory = {"memory",
                                           {"memory.limit_in_bytes", "memory.max"},
                                           {"memory.usage_in_bytes", "memory.current"},
                                           NULL};

    find_limit(process, &memory, choice, found);
}

void pp_cgroup_rdma(struct pp_process process, const char *device, enum pp_cgroup_choice choice,
                    struct pp_cgroup_limit *found)
{
    const struct resource rdma = {
        "rdma", {"rdma.max", "rdma.max"}, {"rdma.current", "rdma.current"}, device};

    find_limit(process, &rdma, choice, found);
}

/* Reading hca_object again. */

struct objects_search {
    char device[PP_RDMA_NAME_MAX];
    uint64_t objects;
    bool found;
};

static bool look_for_device(const char *line, void *context)
{
    struct objects_search *search = context;

    search->found = parse_objects(pp_span_of(line), search->device, &search->objects) == 0;
    return !search->found;
}

static bool read_objects(int fd, const char *device, uint64_t *objects)
{
    struct objects_search search = {0};
    char line[PP_RDMA_NAME_MAX + 64];

    (void)snprintf(search.device, sizeof search.device, "%s", device);
    pp_read_lines(pp_fd_checked(fd), line, sizeof line, look_for_device, &search);
    *objects = search.objects;
    return search.found;
}

static bool open_if_limited(const char *folder, const char *device, int fds[2])
{
    int at = open(folder, O_PATH | O_CLOEXEC);
    uint64_t limit;

    fds[0] = pp_fd_keep(openat(at, "rdma.max", O_RDONLY | O_CLOEXEC));
    fds[1] = pp_fd_keep(openat(at, "rdma.current", O_RDONLY | O_CLOEXEC));
    if (at >= 0)
        close(at);
    if (fds[1] >= 0 && read_objects(fds[0], device, &limit) && limit != UINT64_MAX)
        return true;
    pp_fd_close(fds[0]);
    pp_fd_close(fds[1]);
    return false;
}

size_t pp_cgroup_open_rdma(const char *device, int fds[PP_CGROUP_RDMA_FILES])
{
    struct group *group = calloc(1, sizeof *group);
    bool goes_on = group && find_group((struct pp_process){&pp_live_root, 0}, "rdma", group) == 0;
    size_t count = 0;

    for (; goes_on && count < PP_CGROUP_RDMA_FILES; goes_on = move_to_parent(group))
        count += open_if_limited(group->folder, device, fds + count) ? 2 : 0;
    free(group);
    return count;
}

bool pp_cgroup_read_rdma(const int *fds, size_t count, const char *device, uint64_t *limit,
                         uint64_t *used)
{
    struct pp_cgroup_limit fullest = {.limit.value = UINT64_MAX};

    for (size_t i = 0; i < count; i += 2) {
        struct pp_cgroup_limit level = {0};

        if (!read_objects(fds[i], device, &level.limit.value) ||
            !read_objects(fds[i + 1], device, &level.used))
            return false;
        if (level.limit.value != UINT64_MAX && room(&level) < room(&fullest))
            fullest = level;
    }
    *limit = fullest.limit.value;
    *used = fullest.used;
    return true;
}
