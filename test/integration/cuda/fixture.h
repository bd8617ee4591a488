/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool on the card, and the stand-in for libcuda. Each test starts with a fresh card, and ends by
   checking that the card and the driver got back all that they gave. */
#ifndef PP_TEST_INTEGRATION_CUDA_FIXTURE_H
#define PP_TEST_INTEGRATION_CUDA_FIXTURE_H

#include "test/gpu/program.h"
#include "test/integration/cuda/card.h"
#include "test/support/testing.h"

#include <unistd.h>

#define GRANULE STAND_IN_GRANULE
/* Tests run in the build directory. */
#define STAND_IN_FILE "test/gpu/stand_in/.libs/libcuda.so.1"
#define OLD_DRIVER_FILE "test/integration/cuda/old/.libs/libcuda.so.1"
#define CUDA_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* Polls, since the worker thread has its own pace. */
#define assert_eventually(condition) \
    do { \
        for (int waited_ms_ = 0; !(condition) && waited_ms_ < 20000; waited_ms_++) \
            usleep(1000); \
        assert_true(condition); \
    } while (0)

extern struct stand_in *driver;
extern pinpool_t *pool;
extern char last_warning[1024];
extern _Atomic int warnings;

/* Gives dlopen()'s handle. */
void *load_stand_in(void);
/* A group's set-up: loads and initialises the stand-in, and uses its first GPU. */
int start_stand_in(void **state);
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

/* With the cuda kind, and with no sweep unless params ask for one: it would hide a missed check. */
pinpool_t *open_another_pool(const char *const *params);
void open_pool(const char *const *params);

pp_cu_address allocate_on(int gpu, size_t size);
pinpool_reg_t *hold(pp_cu_address address, size_t length, unsigned flags);
const struct card_handle *handle_of(const pinpool_reg_t *reg);
/* Writes a new value to the first and the last byte, and tells whether the card sees both. */
bool is_fresh(const pinpool_reg_t *reg, pp_cu_address address, size_t length);
/* Registers, asserts is_fresh() and releases. Gives the serial of the card's registration. */
unsigned use(pp_cu_address address, size_t length);
unsigned use_in(pinpool_t *other, pp_cu_address address, size_t length, unsigned flags);
/* For a request that is expected to fail. */
int try_register(pp_cu_address address, size_t length);
bool is_cached(pp_cu_address address, size_t length);
struct pinpool_stats stats(void);

#endif
