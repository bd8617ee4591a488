/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs cmocka tests on real pins, once under each monitor setting. */
#ifndef PP_TEST_INTEGRATION_MONITOR_FIXTURE_H
#define PP_TEST_INTEGRATION_MONITOR_FIXTURE_H

#include "test/integration/monitor/trial.h"
#include "test/support/testing.h"

#include <pthread.h>

struct setting {
    const char *name;
    const char *params[3];
    bool caches;
};

extern const struct setting *setting;
/* Open during each test. A test that closes it sets it to NULL. */
extern struct oracle *oracle;

/* The setting's parameters and one more. They last until the next call. */
const char *const *params_with(const char *extra);
bool caches(void);
/* For repetitions: the emulated guest gets a tenth. */
int scaled(int count);

char *map_private(size_t length);
/* Sends from the buffer twice, and asserts that the bytes were right and whether it was a hit. */
void assert_sends(char *buffer, bool cached);
/* NULL if the monitor is active. */
const char *why_not(const char *monitor);

struct crew {
    pthread_t threads[4];
    int count;
    _Atomic bool stop;
    _Atomic int failures;
};
/* Each thread repeats step, which returns whether all went well, until the crew is stopped. */
void crew_start(struct crew *crew, int count, bool (*step)(void));
/* Asserts that no step failed. */
void crew_stop(struct crew *crew);

/* Asserts that run returns true in a child process. */
void assert_in_child(bool (*run)(void));

#define ON_PINS(test) cmocka_unit_test_setup_teardown(test, open_oracle, close_oracle)
int open_oracle(void **state);
int close_oracle(void **state);
int run_under_each_setting(const struct CMUnitTest *tests, size_t count);

#endif
