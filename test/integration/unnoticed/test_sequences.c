/* SPDX-License-Identifier: BSD-3-Clause */
/* Random sequences of calls give the same results and the same bytes, with and without a cache. The
   control writes them down, and the caching run compares. PINPOOL_TEST_SEED chooses the sequence.
 */
#include "test/integration/unnoticed/control.h"
#include "test/support/random.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STEPS 30000
#define PAGES 96
#define LONGEST 8
#define HELD 3
#define BUDGET_PAGES 64

/* Far from where the kernel puts mappings, so that none of the library's lands in a hole. */
static char *const arena = (char *)((uintptr_t)64 << 30);
static int file;
static uint64_t seed;
static uint64_t random_state;
static pinpool_reg_t *held[HELD];

static struct record {
    int64_t results[STEPS];
    int64_t childs_hash;
} * record;

static size_t below(size_t limit)
{
    return random_below(&random_state, limit);
}

static int64_t outcome(long result)
{
    return result == -1 ? -errno : 0;
}

static int64_t hash_of(char *start, size_t length)
{
    uint64_t hash = 0;

    for (size_t at = 0; at < length; at += PAGE) {
        uint64_t word = 0;
        ssize_t count = process_vm_readv(getpid(), &(struct iovec){&word, sizeof word}, 1,
                                         &(struct iovec){start + at, sizeof word}, 1, 0);
        hash = hash * 31 + word + (count > 0);
    }
    return (int64_t)hash;
}

static int64_t hold(char *start, size_t length)
{
    pinpool_reg_t **reg = &held[below(HELD)];

    if (*reg)
        assert_ok(pinpool_deregister(*reg));
    *reg = NULL;
    int error = pinpool_register(pool, start, length, PINPOOL_LOCAL_WRITE, reg);
    if (!error)
        assert_int_equal(oracle_check(oracle, *reg, start, length), ORACLE_FRESH);
    return error;
}

static int64_t map_at(char *start, size_t length, bool is_shared)
{
    return outcome((long)mmap(start, length, READ_WRITE,
                              MAP_FIXED | (is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS),
                              is_shared ? file : -1, is_shared ? start - arena : 0));
}

static int64_t fork_and_hash(void)
{
    int status;

    if (fork() == 0) {
        record->childs_hash = hash_of(arena, PAGES * PAGE);
        _exit(0);
    }
    assert_true(wait(&status) > 0 && status == 0);
    return record->childs_hash;
}

static int64_t change(char *start, size_t length)
{
    char *elsewhere = arena + below(PAGES - LONGEST) * PAGE;
    struct stat status;

    switch (below(16)) {
    case 0:
        return outcome(munmap(start, length));
    case 1:
        return outcome(
            (long)mremap(start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
    case 2:
        return outcome((long)mremap(start, length, (1 + below(LONGEST)) * PAGE, 0));
    case 3:
        return outcome(mprotect(start, length, below(2) ? PROT_READ : PROT_NONE));
    case 4:
        return outcome(mprotect(start, length, READ_WRITE));
    case 5:
        return outcome(madvise(start, length, below(2) ? MADV_DONTNEED : MADV_REMOVE));
    case 6:
        return outcome(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start - arena,
                                 (off_t)length));
    case 7:
        return outcome(below(2) ? mlock(start, length) : munlock(start, length));
    case 8:
        return below(4) ? hash_of(start, length) : fork_and_hash();
    case 9:
        return fstat(file, &status) == 0 ? status.st_blocks : -1;
    default:
        return map_at(start, LONGEST * PAGE, start - arena < (ptrdiff_t)(PAGES / 3 * PAGE));
    }
}

/* Ranges start at every other page, so that requests come back. */
static int64_t step(void)
{
    char *start = arena + below((PAGES - LONGEST) / 2) * 2 * PAGE;
    size_t length = (1 + below(LONGEST)) * PAGE;
    size_t choice = below(16);

    if (choice == 0)
        return change(start, length);
    return choice < 4 ? hold(start, length) : oracle_try(oracle, start, length, 0);
}

static void every_result_and_every_byte_agree(void)
{
    char budget[64];

    (void)snprintf(budget, sizeof budget, "mpool_base_max_registered=%zu", BUDGET_PAGES * PAGE);
    open_pool(budget);
    file = memfd_create("sequences", MFD_CLOEXEC);
    assert_ok(ftruncate(file, (off_t)(PAGES * PAGE)) || map_at(arena, PAGES * PAGE, false));
    random_state = seed;
    for (size_t i = 0; i < STEPS; i++) {
        int64_t result = step();

        if (caches && result != record->results[i])
            fail_msg("step %zu gave %jd, and %jd without a cache: %s", i, (intmax_t)result,
                     (intmax_t)record->results[i], pinpool_last_error());
        record->results[i] = result;
    }
    assert_in_range(stats().peak_pinned_bytes, PAGE, BUDGET_PAGES * PAGE);
    assert_true(!caches ||
                (stats().hits > STEPS / 20 && stats().evictions && stats().invalidations));
}

static void ignore(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(every_result_and_every_byte_agree)};

    seed = random_seed();
    record = mmap(NULL, sizeof *record, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pinpool_set_log_handler(ignore, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
