/* SPDX-License-Identifier: BSD-3-Clause */
/* One allocation in several pools, unprivileged. The bytes that io_uring sends are the judge. */
#include "test/integration/pin/fixture.h"
#include "test/support/fake_device.h"
#include "test/support/oracle/oracle.h"
#include "test/support/unprivileged.h"

#include <pthread.h>
#include <sys/mman.h>

#define BLOCK (64 * KIB)

static struct oracle *open_oracle(const char *param)
{
    struct oracle *oracle = NULL;

    if (become_unprivileged(FULL_LIMIT) != 0)
        skip_for_lack_of("a locked-memory limit of 8 MiB");
    if (oracle_open(PARAMS("mpool=rdma", param), &oracle) != 0)
        skip_for_lack_of("io_uring");
    return oracle;
}

static pinpool_t *open_fake(struct fake_device *fake, const char *name, const char *param)
{
    pinpool_t *pool;

    fake_device_init(fake, name);
    assert_ok(pinpool_open(&fake->device, PARAMS("mpool=rdma", param), &pool));
    return pool;
}

static void *allocate(pinpool_t *pool, size_t size)
{
    void *block;

    assert_ok(pinpool_alloc(pool, size, 0, &block));
    return block;
}

static void assert_fresh_hit(struct oracle *oracle, void *block, size_t size)
{
    uint64_t misses = stats_of(oracle_pool(oracle)).misses;

    assert_int_equal(oracle_try(oracle, block, size, PINPOOL_ALL_RIGHTS), ORACLE_FRESH);
    assert_int_equal(stats_of(oracle_pool(oracle)).misses, misses);
}

static void assert_blocks_hit_everywhere(const char *param)
{
    struct oracle *oracles[] = {open_oracle(param), open_oracle(param), open_oracle(param)};
    pinpool_t *source = oracle_pool(oracles[0]);
    void *earlier = allocate(source, BLOCK);

    assert_ok(pinpool_mirror_blocks(source, oracle_pool(oracles[1])));
    assert_ok(pinpool_mirror_blocks(source, oracle_pool(oracles[2])));
    assert_ok(pinpool_mirror_blocks(source, oracle_pool(oracles[2])));
    void *later = allocate(source, MIB);
    for (size_t i = 0; i < 3; i++) {
        assert_ok(pinpool_flush(oracle_pool(oracles[i]), NULL, SIZE_MAX));
        assert_fresh_hit(oracles[i], earlier, BLOCK);
        assert_fresh_hit(oracles[i], later, MIB);
        assert_int_equal(stats_of(oracle_pool(oracles[i])).registrations, 2);
    }
    assert_int_equal(charged(), 3 * stats_of(source).pinned_bytes);
    assert_int_equal(pinpool_free(oracle_pool(oracles[1]), later), -EINVAL);
    for (size_t i = 0; i < 3; i++)
        assert_ok(oracle_close(oracles[i]));
}

TEST(earlier_and_later_blocks_are_hits_in_every_pool)
{
    assert_blocks_hit_everywhere(NULL);
    assert_blocks_hit_everywhere("monitor=none");
}

TEST(a_mirror_may_close_first)
{
    struct oracle *source = open_oracle(NULL);
    void *block = allocate(oracle_pool(source), BLOCK);

    for (int round = 0; round < 2; round++) {
        struct oracle *mirror = open_oracle(NULL);
        assert_ok(pinpool_mirror_blocks(oracle_pool(source), oracle_pool(mirror)));
        assert_fresh_hit(mirror, block, BLOCK);
        assert_ok(oracle_close(mirror));
        assert_true(charged_becomes(stats_of(oracle_pool(source)).pinned_bytes));
        assert_fresh_hit(source, block, BLOCK);
        assert_fresh_hit(source, allocate(oracle_pool(source), MIB), MIB);
    }
    assert_ok(oracle_close(source));
}

/* There is no monitor, so only the close can tell the mirror that the chunk has gone. */
TEST(a_source_may_close_first_and_leaves_nothing_stale)
{
    struct oracle *source = open_oracle("monitor=none");
    struct oracle *mirror = open_oracle("monitor=none");
    pinpool_reg_t *held;

    assert_ok(pinpool_mirror_blocks(oracle_pool(source), oracle_pool(mirror)));
    void *block = allocate(oracle_pool(source), MIB);
    assert_ok(pinpool_find(oracle_pool(mirror), block, MIB, 0, &held));
    assert_ok(oracle_close(source));
    assert_ptr_equal(mmap(block, BLOCK, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                     block);
    assert_int_equal(oracle_try(mirror, block, BLOCK, 0), ORACLE_FRESH);
    assert_ok(pinpool_deregister(held));
    assert_true(charged_becomes(0));
    assert_ok(oracle_close(mirror));
    munmap(block, BLOCK);
}

TEST(a_mirror_that_needs_room_has_empty_chunks_given_back_before_it_evicts)
{
    struct oracle *source = open_oracle(NULL);
    struct oracle *mirror = open_oracle("mpool_rdma_rcache_size_limit=3MiB");
    char *buffers = map_memory(8 * BUFFER);

    assert_ok(pinpool_mirror_blocks(oracle_pool(source), oracle_pool(mirror)));
    assert_ok(pinpool_free(oracle_pool(source), allocate(oracle_pool(source), 2 * MIB)));
    assert_int_equal(stats_of(oracle_pool(mirror)).pinned_bytes, 2 * MIB);
    walk(oracle_pool(mirror), buffers, 8, BUFFER);
    assert_int_equal(stats_of(oracle_pool(mirror)).evictions, 0);
    assert_int_equal(stats_of(oracle_pool(source)).pinned_bytes, 0);

    assert_ok(pinpool_free(oracle_pool(source), allocate(oracle_pool(source), 100)));
    assert_ok(pinpool_flush(oracle_pool(mirror), NULL, SIZE_MAX));
    assert_true(charged_becomes(0));
    assert_ok(oracle_close(mirror));
    assert_ok(oracle_close(source));
}

/* Of the limit of 8 MiB, 7 are outside the reserve. */
TEST(each_pool_is_charged_and_the_limit_can_be_used_in_full)
{
    struct oracle *source = open_oracle(NULL);
    struct oracle *mirror = open_oracle(NULL);
    size_t allocated = 0;
    void *block;

    assert_ok(pinpool_mirror_blocks(oracle_pool(source), oracle_pool(mirror)));
    assert_int_equal(pinpool_alloc(oracle_pool(source), 4 * MIB, 0, &block), -EAGAIN);
    assert_contains(pinpool_last_error(), "RLIMIT_MEMLOCK");
    assert_true(charged_becomes(0));
    for (; pinpool_alloc(oracle_pool(source), BLOCK, 0, &block) == 0; allocated += BLOCK) {
        assert_fresh_hit(mirror, block, BLOCK);
        if (!allocated)
            assert_true(charged_becomes(7 * MIB / 8));
    }
    assert_int_equal(allocated, 7 * MIB / 2);
    assert_true(charged_becomes(7 * MIB));
    assert_ok(oracle_close(source));
    assert_ok(oracle_close(mirror));
}

TEST(a_discard_reaches_a_mirror_that_caches_nothing)
{
    struct oracle *source = open_oracle("monitor=none");
    struct oracle *mirror = open_oracle("mpi_leave_pinned=0");

    assert_ok(pinpool_mirror_blocks(oracle_pool(source), oracle_pool(mirror)));
    void *block = allocate(oracle_pool(source), MIB);
    assert_fresh_hit(mirror, block, MIB);
    assert_return_code(madvise(block, BLOCK, MADV_DONTNEED), errno);
    assert_int_equal(oracle_try(mirror, block, MIB, 0), ORACLE_FRESH);
    assert_ok(oracle_close(mirror));
    assert_ok(oracle_close(source));
}

static void use_parents_pools(void *argument)
{
    pinpool_t **parents = argument;
    struct fake_device fakes[2];
    pinpool_t *source = open_fake(&fakes[0], "source", NULL);
    pinpool_t *mirror = open_fake(&fakes[1], "mirror", NULL);

    assert_int_equal(pinpool_mirror_blocks(parents[0], mirror), -ESTALE);
    assert_int_equal(pinpool_mirror_blocks(source, parents[1]), -ESTALE);
    assert_ok(pinpool_close(parents[0]));
    assert_ok(pinpool_close(parents[1]));
    assert_ok(pinpool_mirror_blocks(source, mirror));
    allocate(source, BLOCK);
    assert_int_equal(fakes[1].live, 1);
}

TEST(a_fork_leaves_the_parents_blocks_good_in_both)
{
    struct oracle *source = open_oracle(NULL);
    struct oracle *mirror = open_oracle(NULL);
    pinpool_t *pools[] = {oracle_pool(source), oracle_pool(mirror)};

    assert_ok(pinpool_mirror_blocks(pools[0], pools[1]));
    void *block = allocate(pools[0], BLOCK);
    run_in_child(use_parents_pools, pools);
    assert_fresh_hit(source, block, BLOCK);
    assert_fresh_hit(mirror, block, BLOCK);
    assert_ok(oracle_close(mirror));
    assert_ok(oracle_close(source));
}

TEST(a_mirror_that_fails_gives_its_error_and_nothing_changes)
{
    struct fake_device fakes[2];
    pinpool_t *source = open_fake(&fakes[0], "source", NULL);
    pinpool_t *mirror = open_fake(&fakes[1], "second adapter", NULL);
    void *block;

    allocate(source, 4 * MIB);
    allocate(source, 8 * MIB);
    fakes[1].capacity = 1;
    assert_int_equal(pinpool_mirror_blocks(source, mirror), -EAGAIN);
    fakes[1].capacity = 0;
    allocate(source, 16 * MIB);
    assert_int_equal(fakes[1].live, 0);

    assert_ok(pinpool_mirror_blocks(source, mirror));
    fakes[1].register_error = -EACCES;
    assert_int_equal(pinpool_alloc(source, 64 * MIB, 0, &block), -EACCES);
    assert_contains(pinpool_last_error(), "second adapter");
    assert_int_equal(fakes[0].live, 3);
    assert_int_equal(fakes[1].live, 3);
    assert_ok(pinpool_close(source));
    assert_ok(pinpool_close(mirror));
}

TEST(pools_that_cannot_be_linked_are_refused)
{
    struct fake_device fakes[2];
    pinpool_t *pool = open_fake(&fakes[0], "any", NULL);
    pinpool_t *owned = open_fake(&fakes[1], "owned", "mpool_base_device_calls=owner");

    assert_int_equal(pinpool_mirror_blocks(NULL, pool), -EINVAL);
    assert_int_equal(pinpool_mirror_blocks(pool, NULL), -EINVAL);
    assert_int_equal(pinpool_mirror_blocks(pool, pool), -EINVAL);
    assert_int_equal(pinpool_mirror_blocks(pool, owned), -EINVAL);
    assert_int_equal(pinpool_mirror_blocks(owned, pool), -EINVAL);
    assert_contains(pinpool_last_error(), "mpool_base_device_calls");
    assert_ok(pinpool_close(pool));
    assert_ok(pinpool_close(owned));
}

struct user {
    struct fake_device fake;
    pinpool_t *pool;
    int chunks;
    int error;
};

/* Each flush gives back the empty chunks of both pools. */
static void *churn_and_close(void *argument)
{
    struct user *user = argument;
    void *block;

    for (int i = 0; i < user->chunks && !user->error; i++) {
        user->error = pinpool_alloc(user->pool, BLOCK, 0, &block);
        if (!user->error)
            user->error = pinpool_free(user->pool, block);
        pinpool_flush(user->pool, NULL, SIZE_MAX);
    }
    if (!user->error)
        user->error = pinpool_close(user->pool);
    return NULL;
}

static void yield(__attribute__((unused)) struct fake_device *fake)
{
    sched_yield();
}

TEST(pools_that_mirror_each_other_close_while_the_other_allocates)
{
    for (int round = 0; round < 40; round++) {
        struct user users[] = {{.chunks = round % 8}, {.chunks = round % 5}};
        pthread_t threads[2];

        for (int i = 0; i < 2; i++) {
            users[i].pool = open_fake(&users[i].fake, i ? "left" : "right", NULL);
            users[i].fake.on_call = yield;
        }
        for (int i = 0; i < 2; i++)
            assert_ok(pinpool_mirror_blocks(users[i].pool, users[!i].pool));
        for (int i = 0; i < 2; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, churn_and_close, &users[i]), 0);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        for (int i = 0; i < 2; i++) {
            assert_int_equal(users[i].error, 0);
            assert_int_equal(users[i].fake.live, 0);
            assert_int_equal(users[i].fake.misuses, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(earlier_and_later_blocks_are_hits_in_every_pool),
        PIN_TEST(a_mirror_may_close_first),
        PIN_TEST(a_source_may_close_first_and_leaves_nothing_stale),
        PIN_TEST(a_mirror_that_needs_room_has_empty_chunks_given_back_before_it_evicts),
        PIN_TEST(each_pool_is_charged_and_the_limit_can_be_used_in_full),
        PIN_TEST(a_discard_reaches_a_mirror_that_caches_nothing),
        PIN_TEST(a_fork_leaves_the_parents_blocks_good_in_both),
        PIN_TEST(a_mirror_that_fails_gives_its_error_and_nothing_changes),
        PIN_TEST(pools_that_cannot_be_linked_are_refused),
        PIN_TEST(pools_that_mirror_each_other_close_while_the_other_allocates),
    };

    use_pin("pin=uring");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
