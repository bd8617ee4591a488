/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pin/fixture.h"

#include "test/support/footprint/footprint.h"
#include "test/support/unprivileged.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *pin_selection;
static bool has_full_limit;

void use_pin(const char *selection)
{
    pin_selection = selection;
    if (strcmp(selection, "pin=mlock") == 0) /* or it would keep nothing */
        setenv("PINPOOL_MCA_mpi_leave_pinned", "true", 1);
    has_full_limit = become_unprivileged(FULL_LIMIT) == 0;
    /* io_uring charges a whole huge page for any part of it. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

int start_pin_test(__attribute__((unused)) void **state)
{
    if (has_full_limit)
        set_memlock(FULL_LIMIT);
    return 0;
}

int end_pin_test(__attribute__((unused)) void **state)
{
    return charged_becomes(0) ? 0 : -1;
}

int try_open_pool(const char *param, pinpool_t **pool)
{
    return pinpool_open(NULL, PARAMS(pin_selection, "mpool=rdma", param), pool);
}

pinpool_t *open_pool(const char *param)
{
    pinpool_t *pool;

    if (!has_full_limit)
        skip_for_lack_of("a hard RLIMIT_MEMLOCK of 8 MiB");
    if (try_open_pool(param, &pool) != 0) {
        print_message("%s\n", pinpool_last_error());
        skip_for_lack_of(pin_selection);
    }
    return pool;
}

struct pinpool_stats stats_of(pinpool_t *pool)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    assert_ok(pinpool_get_stats(pool, &stats));
    return stats;
}

const struct pinpool_device *device_of(const pinpool_t *pool)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    assert_ok(pinpool_get_info(pool, &info));
    return info.device;
}

void set_memlock(size_t bytes)
{
    struct rlimit limit = {bytes, FULL_LIMIT};

    assert_return_code(setrlimit(RLIMIT_MEMLOCK, &limit), errno);
}

size_t charged(void)
{
    struct footprint footprint = footprint_take(NULL);

    return footprint.pinned_bytes + footprint.locked_bytes;
}

bool charged_becomes(size_t bytes)
{
    /* A test that fails leaves its pins behind, and the rest need not each wait for them. */
    static time_t patience = PATIENCE_SECONDS;

    for (time_t start = time(NULL); charged() != bytes;) {
        if (time(NULL) - start > patience) {
            patience = 1;
            print_message("# %zu bytes are charged, not %zu\n", charged(), bytes);
            return false;
        }
        usleep(5000);
    }
    return true;
}

char *map_memory(size_t length)
{
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

pinpool_reg_t *hold(pinpool_t *pool, void *address, size_t length)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(pool, address, length, PINPOOL_LOCAL_WRITE, &reg));
    return reg;
}

void walk(pinpool_t *pool, char *memory, size_t count, size_t length)
{
    for (size_t i = 0; i < count; i++)
        assert_ok(pinpool_deregister(hold(pool, memory + i * length, length)));
}

void run_in_child(void (*function)(void *), void *argument)
{
    int status;

    (void)fflush(NULL);
    pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        (void)signal(SIGSEGV, SIG_DFL);
        function(argument);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}
