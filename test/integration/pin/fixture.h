/* SPDX-License-Identifier: BSD-3-Clause */
/* For tests on real pins, which run unprivileged and take the kernel's counters as the oracle. */
#ifndef PP_TEST_INTEGRATION_PIN_FIXTURE_H
#define PP_TEST_INTEGRATION_PIN_FIXTURE_H

#include "test/support/testing.h"

#include <pinpool.h>

#define FULL_LIMIT (8 * MIB)
#define BUFFER (256 * KIB)
#define PATIENCE_SECONDS 15

/* Each test starts with nothing pinned and FULL_LIMIT, and must end with nothing pinned. */
#define PIN_TEST(name) cmocka_unit_test_setup_teardown(name, start_pin_test, end_pin_test)
int start_pin_test(void **state);
int end_pin_test(void **state);

/* Called first in main: names the component, as in "pin=mlock", and drops privileges. */
void use_pin(const char *selection);

/* A pool on that component, with one more parameter or NULL. open_pool() skips if it fails. */
int try_open_pool(const char *param, pinpool_t **pool);
pinpool_t *open_pool(const char *param);
struct pinpool_stats stats_of(pinpool_t *pool);
const struct pinpool_device *device_of(const pinpool_t *pool);

/* The soft limit. Lowered under an open pool, it makes the kernel refuse what the budget allows. */
void set_memlock(size_t bytes);
/* VmPin and VmLck together. */
size_t charged(void);
/* For what a kernel refunds late, or the pool unpins unprompted. */
bool charged_becomes(size_t bytes);

char *map_memory(size_t length);
pinpool_reg_t *hold(pinpool_t *pool, void *address, size_t length);
/* Registers and releases count buffers in a row. */
void walk(pinpool_t *pool, char *memory, size_t count, size_t length);

/* Runs a function in a forked child, where a failed assertion ends the child and then the test. */
void run_in_child(void (*function)(void *), void *argument);

#endif
