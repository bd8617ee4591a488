/* SPDX-License-Identifier: BSD-3-Clause */
/* What a peer can do with a key. By default, no more than with one from ibv_reg_mr(). */
#include "test/integration/pin/fixture.h"
#include "test/support/connection/connection.h"

#include <pinpool/verbs.h>

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static pinpool_t *pool;
static bool trusts_peers;

/* Each try has a connection of its own, since a refusal breaks it. */
static bool peer_writes(char *target, uint32_t key)
{
    static char byte = 'P';
    struct ibv_pd *pd = pinpool_verbs_pd(pool);
    struct ibv_mr *source = ibv_reg_mr(pd, &byte, 1, 0);
    struct connection connection = connection_open(pd, pd);

    *target = 0;
    bool done = connection_write(&connection, (struct place){&byte, source->lkey},
                                 (struct place){target, key}, 1);
    assert_int_equal(*target, done ? byte : 0);
    connection_close(&connection);
    assert_ok(ibv_dereg_mr(source));
    return done;
}

static pinpool_reg_t *hold_with(void *buffer, size_t length, unsigned access)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_verbs_register(pool, buffer, length, access, &reg));
    return reg;
}

static uint32_t key_of(const pinpool_reg_t *reg)
{
    return pinpool_verbs_mr(reg)->rkey;
}

static void open_verbs(void)
{
    pool = open_pool(trusts_peers ? "mpool_base_trusted_peers=true" : NULL);
}

TEST(a_key_opens_its_bytes_until_it_is_released)
{
    char *buffer = map_memory(BUFFER) + 100;

    open_verbs();
    pinpool_reg_t *reg = hold_with(buffer, 1000, WRITABLE);
    uint32_t key = key_of(reg);
    assert_true(peer_writes(buffer + 999, key));
    assert_int_equal(peer_writes(buffer + 1000, key), trusts_peers);
    assert_int_equal(peer_writes(buffer - 1, key), trusts_peers);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(peer_writes(buffer, key), trusts_peers);
    assert_ok(pinpool_close(pool));
}

TEST(a_key_has_no_right_of_another_request)
{
    char *buffer = map_memory(BUFFER);

    open_verbs();
    pinpool_reg_t *wide = hold_with(buffer, BUFFER, WRITABLE | IBV_ACCESS_REMOTE_READ);
    pinpool_reg_t *reading = hold_with(buffer, 4 * KIB, IBV_ACCESS_REMOTE_READ);
    pinpool_reg_t *local = hold_with(buffer, 4 * KIB, IBV_ACCESS_LOCAL_WRITE);
    assert_int_equal(peer_writes(buffer, key_of(reading)), trusts_peers);
    assert_int_equal(peer_writes(buffer + BUFFER - 1, key_of(reading)), trusts_peers);
    assert_int_equal(peer_writes(buffer, key_of(local)), trusts_peers);
    assert_ok(pinpool_deregister(local) || pinpool_deregister(reading) || pinpool_deregister(wide));
    assert_ok(pinpool_deregister(hold_with(buffer, 4 * KIB, IBV_ACCESS_LOCAL_WRITE)));
    assert_int_equal(stats_of(pool).hits, trusts_peers ? 3 : 1);
    assert_ok(pinpool_close(pool));
}

TEST(a_blocks_key_opens_no_other_block)
{
    void *mine, *other;

    open_verbs();
    assert_ok(pinpool_alloc(pool, 64, 0, &mine));
    assert_ok(pinpool_alloc(pool, 64, 0, &other));
    pinpool_reg_t *local = hold_with(mine, 64, IBV_ACCESS_LOCAL_WRITE);
    pinpool_reg_t *remote = hold_with(mine, 64, WRITABLE);
    assert_true(peer_writes(mine, key_of(remote)));
    assert_int_equal(peer_writes(other, key_of(remote)), trusts_peers);
    assert_int_equal(peer_writes(other, key_of(local)), trusts_peers);
    assert_int_equal(stats_of(pool).hits, trusts_peers ? 2 : 1);
    assert_ok(pinpool_close_force(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(a_key_opens_its_bytes_until_it_is_released),
        PIN_TEST(a_key_has_no_right_of_another_request),
        PIN_TEST(a_blocks_key_opens_no_other_block),
    };

    use_pin("pin=verbs");
    int failures = cmocka_run_group_tests_name("default", tests, NULL, NULL);
    trusts_peers = true;
    return failures + cmocka_run_group_tests_name("trusted peers", tests, NULL, NULL);
}
