/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/leaks/sweep.h"

#include "test/integration/leaks/allocator.h"
#include "test/integration/leaks/tracer.h"
#include "test/support/footprint/footprint.h"
#include "test/support/testing.h"
#include "test/support/unprivileged.h"

#include <limits.h>
#include <malloc.h>
#include <pinpool.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHARED_FILES "pinpool"
#define LENGTH (64 * KIB)
#define CANNOT_TRACE 77
#define HANG_SECONDS 60

static struct shared {
    struct fault fault;
    bool has_reference;
    struct footprint reference;
    long reference_blocks;
    long errors; /* the runs in which a call failed */
} * shared;

/* A patch of libc that fails half-way keeps its page of stubs, and the rest takes another. */
static bool patch_has_failed;

static char *map_buffer(void *address)
{
    char *buffer = mmap(address, LENGTH, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

    assert_ptr_not_equal(buffer, MAP_FAILED);
    return buffer;
}

static int use(pinpool_t *pool, void *buffer)
{
    pinpool_reg_t *reg;
    int error = pinpool_register(pool, buffer, LENGTH, PINPOOL_LOCAL_WRITE, &reg);

    return error ? error : pinpool_deregister(reg);
}

static int open_and_register(const char *const *params, char *buffer, pinpool_t **pool)
{
    void *block;
    int error = pinpool_open(NULL, params, pool);

    for (int i = 0; i < 2 && !error; i++)
        error = use(*pool, buffer);
    return error ? error : pinpool_alloc(*pool, 100, 0, &block);
}

static void assert_never_stale(pinpool_t *pool, char *buffer)
{
    pinpool_reg_t *reg;

    assert_ok(use(pool, buffer));
    map_buffer(buffer);
    assert_int_equal(pinpool_find(pool, buffer, LENGTH, 0, &reg), -ENOENT);
}

static void live_one_life(const char *const *params, bool armed)
{
    char *buffer = map_buffer(NULL);
    pinpool_t *pool = NULL;

    shared->fault.armed = armed;
    int error = open_and_register(params, buffer, &pool);
    shared->fault.armed = false;

    if (error) {
        if (!armed || shared->fault.countdown >= 0)
            fail_msg("%d with no fault: %s", error, pinpool_last_error());
        assert_in_range(-error, 1, 4095);
        assert_string_not_equal(pinpool_last_error(), "no call has failed");
        shared->errors++;
    }
    if (pool) {
        assert_never_stale(pool, buffer);
        assert_ok(pinpool_close(pool));
    }
    munmap(buffer, LENGTH);
}

static void compare_with_reference(void)
{
    if (!shared->has_reference) {
        shared->reference = footprint_take(SHARED_FILES);
        shared->reference_blocks = allocator_live_blocks();
        shared->has_reference = true;
        /* These two depend on the order of events. A leak of either shows in the virtual size. */
        shared->reference.resident_bytes = shared->reference.mappings = UINT32_MAX;
        shared->reference.threads = 1;
    }
    assert_true(footprint_is_flat(&shared->reference, SHARED_FILES,
                                  patch_has_failed ? (size_t)getpagesize() : 0));
    assert_in_range(allocator_live_blocks(), 0, shared->reference_blocks);
}

static void note_warning(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level;
    patch_has_failed |= strstr(message, "libc's code") != NULL;
}

static void be_the_child(const char *const *params, int system_call_error)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    (void)signal(SIGSEGV, SIG_DFL);
    alarm(HANG_SECONDS);
    pinpool_set_log_handler(note_warning, NULL);
    if (!system_call_error)
        allocator_inject(&shared->fault);
    else if (!tracer_attach_parent())
        _exit(CANNOT_TRACE);
    live_one_life(params, true);
    live_one_life(params, false);
    compare_with_reference();
    _exit(0);
}

/* Lets that many chances pass, and returns the child's wait status. */
static int run_child(const char *const *params, int system_call_error, long chances)
{
    int status;

    shared->fault = (struct fault){.countdown = chances, .system_call = -1};
    (void)fflush(NULL);
    pid_t child = fork();
    assert_return_code(child, errno);
    if (child == 0)
        be_the_child(params, system_call_error);
    if (system_call_error)
        return tracer_follow(child, &shared->fault, system_call_error);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

void fail_each_in_turn(const char *const *params, int system_call_error)
{
    long chances = 0;
    int bad = 0;

    *shared = (struct shared){0};
    int status = run_child(params, system_call_error, LONG_MAX);
    if (WIFEXITED(status) && WEXITSTATUS(status) == CANNOT_TRACE)
        skip_for_lack_of("ptrace on x86-64");
    assert_int_equal(status, 0);
    do {
        status = run_child(params, system_call_error, chances++);
        if (status != 0) {
            print_message("\n# fault %ld (system call %ld) ended in wait status %#x\n", chances,
                          shared->fault.system_call, status);
            bad++;
        }
    } while (shared->fault.countdown < 0);
    print_message("# %ld faults gave %ld errors\n", chances - 1, shared->errors);
    assert_int_equal(bad, 0);
    assert_true(shared->errors > 0);
}

/* One heap that never changes its size, so that the virtual size can be compared exactly. */
static void fix_the_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, GIB);
    void *volatile room = malloc(16 * MIB);
    free(room);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* glibc keeps the stacks of ended threads, and a fallback may start more threads than usual. */
static void fill_the_stack_cache(void)
{
    pthread_t threads[4];
    size_t started = 0;

    while (started < 4 && pthread_create(&threads[started], NULL, do_nothing, NULL) == 0)
        started++;
    while (started)
        pthread_join(threads[--started], NULL);
}

int sweep_prepare(void **state)
{
    (void)state;
    /* Root's io_uring pins do not show in VmPin. If this fails, the limit stays what it was. */
    become_unprivileged(8 * MIB);
    fix_the_heap();
    fill_the_stack_cache();
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return shared == MAP_FAILED ? -1 : 0;
}
