/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pool/fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct fake_device fake;
pinpool_t *pool;
size_t page;
char last_log[1024];
_Atomic int log_lines;

static char *buffers;

static void keep_log(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level;
    (void)snprintf(last_log, sizeof last_log, "%s", message);
    log_lines++;
}

int fixture_set_up(void **state)
{
    static char name[32];
    static int tests;

    (void)state;
    /* Other programs run at the same time, and a failed test may leave its pool open. */
    (void)snprintf(name, sizeof name, "fake-%d-%d", getpid(), tests++);
    fake_device_init(&fake, name);
    /* The tests of rights need the remote ones cached too. pin/test_keys.c has the default. */
    setenv("PINPOOL_MCA_mpool_base_trusted_peers", "true", 1);
    pool = NULL;
    log_lines = 0;
    pinpool_set_log_handler(keep_log, NULL);
    page = (size_t)sysconf(_SC_PAGESIZE);
    buffers = mmap(NULL, 2 * page * BUFFERS, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return buffers == MAP_FAILED;
}

int fixture_tear_down(void **state)
{
    (void)state;
    int error = pinpool_close_force(pool);
    munmap(buffers, 2 * page * BUFFERS);
    return error || fake.live || fake.misuses;
}

void open_pool(const char *const *params)
{
    assert_ok(pinpool_open(&fake.device, params, &pool));
}

char *buffer(size_t number)
{
    return buffers + 2 * page * number;
}

pinpool_reg_t *hold(void *address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg = NULL;

    assert_ok(pinpool_register(pool, address, length, flags, &reg));
    return reg;
}

const struct fake_handle *handle_of(const pinpool_reg_t *reg)
{
    return pinpool_reg_handle(reg);
}

uint64_t use_in(pinpool_t *other, void *address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg = NULL;

    assert_ok(pinpool_register(other, address, length, flags, &reg));
    const struct fake_handle *handle = handle_of(reg);
    uint64_t serial = handle->serial;
    assert_int_not_equal(serial, 0);
    assert_true((char *)handle->base <= (char *)address);
    assert_true((char *)handle->base + handle->length >= (char *)address + length);
    assert_int_equal(flags & (PINPOOL_ALL_RIGHTS | PINPOOL_DEVICE_RIGHTS) & ~handle->rights, 0);
    assert_ok(pinpool_deregister(reg));
    return serial;
}

uint64_t use(void *address, size_t length, unsigned flags)
{
    return use_in(pool, address, length, flags);
}

void fill(size_t count)
{
    for (size_t i = 0; i < count; i++)
        use(buffer(i), page, 0);
}

int try_register(void *address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg = NULL;
    int error = pinpool_register(pool, address, length, flags, &reg);

    assert_int_equal(reg == NULL, error != 0);
    return error;
}

struct pinpool_stats stats(void)
{
    struct pinpool_stats result = {.struct_size = sizeof result};

    assert_ok(pinpool_get_stats(pool, &result));
    return result;
}

static void *run(void *work)
{
    (*(void (**)(void))work)();
    return NULL;
}

void on_another_thread(void (*work)(void))
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, run, &work), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

void sleep_ms(long milliseconds)
{
    const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};

    nanosleep(&time, NULL);
}
