/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits that a process's control groups, v1 or v2, and their ancestors set. */
#ifndef PP_OPAL_SYS_CGROUP_H
#define PP_OPAL_SYS_CGROUP_H

#include "opal/sys/process.h"
#include "opal/sys/rdma.h"
#include "opal/util/parse/span.h"

/* Which group's limit to give, where several on the way to the top have one. */
enum pp_cgroup_choice {
    PP_CGROUP_SMALLEST,
    PP_CGROUP_FULLEST /* the least room left; this one also reads how much is used */
};

struct pp_cgroup_limit {
    struct pp_fact limit; /* UINT64_MAX if no group has one; otherwise its origin is the file */
    uint64_t inode;       /* of that group's folder, or 0 */
    char device[PP_RDMA_NAME_MAX];
    bool use_is_known;
    uint64_t used;
};

/* groups is the text of /proc/PID/cgroup. Gives the group in the v1 hierarchy of that controller,
   or for "" in the v2 hierarchy. */
bool pp_cgroup_path(struct pp_span groups, const char *controller, struct pp_span *path);

void pp_cgroup_memory(struct pp_process process, enum pp_cgroup_choice choice,
                      struct pp_cgroup_limit *found);
/* hca_object, which counts registrations, queues and protection domains alike. The device ""
   stands for the one with the smallest limit. */
void pp_cgroup_rdma(struct pp_process process, const char *device, enum pp_cgroup_choice choice,
                    struct pp_cgroup_limit *found);

/* For reading hca_object often. This opens rdma.max and rdma.current in each of the caller's
   nearest groups that limit the device, and returns how many descriptors that made. */
#define PP_CGROUP_RDMA_FILES 8
size_t pp_cgroup_open_rdma(const char *device, int fds[PP_CGROUP_RDMA_FILES]);
/* Gives the figures of the fullest of those groups. It neither allocates nor opens a file. */
bool pp_cgroup_read_rdma(const int *fds, size_t count, const char *device, uint64_t *limit,
                         uint64_t *used);

#endif
