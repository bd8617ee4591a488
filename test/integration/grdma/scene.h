/* SPDX-License-Identifier: BSD-3-Clause */
/* What every test of grdma starts from: an empty directory for its ledgers, and a quiet log. */
#ifndef PP_TEST_INTEGRATION_GRDMA_SCENE_H
#define PP_TEST_INTEGRATION_GRDMA_SCENE_H

#include "test/support/testing.h"

#include <pinpool.h>
#include <sys/types.h>

/* Far beyond anything that works, however busy the machine. */
#define SCENE_LONG_DEADLINE "mpool_grdma_deadline_ms=60000"
#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, scene_set_up, scene_tear_down)

/* Polls for up to a minute. */
#define assert_eventually(condition) \
    do { \
        for (int waited_ = 0; !(condition); waited_++) { \
            if (waited_ == 60000) \
                fail_msg("still not so: %s", #condition); \
            usleep(1000); \
        } \
    } while (0)

/* In a forked child, where cmocka's assertions would go on to run the other tests. */
#define child_require(condition) ((condition) ? (void)0 : scene_child_fail(#condition, __LINE__))

struct scene {
    char directory[64];
    char directory_param[96];  /* for pinpool_open() */
    _Atomic unsigned warnings; /* from grdma, in this process */
    char last_warning[1024];
};

extern struct scene scene;

int scene_set_up(void **state);
/* Kills the children that are left, and fails unless the directory is empty. */
int scene_tear_down(void **state);

/* Files and folders anywhere below the directory. */
unsigned scene_count_files(void);
void scene_remove_files(void);
/* System V segments that this maker made during the test and that still exist. */
unsigned scene_count_segments(pid_t maker);

/* fork(), for a child that dies with the test and that scene_tear_down() knows of. */
pid_t scene_fork(void);
/* The child's status, as from waitpid(). */
int scene_wait(pid_t child);
/* Fails if it had ended by itself. */
void scene_kill(pid_t child);
/* Returns once it is stopped. */
void scene_stop(pid_t child);
_Noreturn void scene_child_fail(const char *condition, int line);

#endif
