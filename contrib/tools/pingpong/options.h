/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PP_CONTRIB_TOOLS_PINGPONG_OPTIONS_H
#define PP_CONTRIB_TOOLS_PINGPONG_OPTIONS_H

#include "contrib/tools/pingpong/protocol.h"

#include <stdbool.h>

#define MAX_PAIRS 256
#define MAX_LATE_PEERS 256

enum action { RUN_HERE, RUN_LISTEN, RUN_CONNECT, SHOW_HELP, SHOW_VERSION };

struct options {
    enum action action;
    const char *host; /* to listen on, or to connect to */
    uint64_t port;
    uint64_t timeout; /* in seconds */
    uint64_t max_memory;

    uint64_t first_size;
    uint64_t last_size;
    uint64_t buffers;
    uint64_t iterations; /* 0: as many as fit a short time */
    enum mode first_mode;
    enum mode last_mode;
    bool churn;
    uint64_t pairs;
    uint64_t late_peers;
    bool json;

    char **params; /* for pinpool_open() */
    size_t param_count;
};

extern const char *const mode_names[MODE_COUNT];

/* options_free() is due whether this succeeds or not. */
int options_parse(int argc, char **argv, struct options *options);
void options_free(struct options *options);
void print_help(void);

/* The processes that share this machine's budget, if all sides are on it. */
uint64_t local_processes(const struct options *options);
/* Sets mpool_base_local_size to that, unless --mca or the environment has set it. */
int default_local_size(struct options *options);

#endif
