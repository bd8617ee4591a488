/* SPDX-License-Identifier: BSD-3-Clause */
/* notice none|local|all: what a program can and cannot notice under that setting of --cache.
   Without pinpool-run, it must pass as "none". */
#include "test/integration/run/wire.h"
#include "test/support/testing.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define LOCAL IBV_ACCESS_LOCAL_WRITE

static bool keeps_local, keeps_remote;
static struct loopback wire;
static struct ibv_mr *source;
static char *buffer;

static struct ibv_mr *hold(void *addr, size_t length, unsigned access)
{
    struct ibv_mr *mr = ibv_reg_mr(wire.pd, addr, length, access);

    NEED(mr && mr->addr == addr && mr->length == length && mr->pd == wire.pd);
    return mr;
}

/* Returns the key that it had. Soft-RoCE does not soon give out a key again. */
static uint32_t drop(struct ibv_mr *mr)
{
    uint32_t key = mr->lkey;

    NEED(ibv_dereg_mr(mr) == 0);
    return key;
}

static uint32_t use(void *addr, size_t length, unsigned access)
{
    return drop(hold(addr, length, access));
}

static bool is_kept(void *addr, unsigned access)
{
    uint32_t first = use(addr, PAGE, access);

    return use(addr, PAGE, access) == first;
}

static bool peer_writes(char *to, uint32_t rkey)
{
    bool done = try_write(&wire, source, to, rkey, 8);

    assert_int_equal(*to, done ? 'x' : 0);
    return done;
}

static int set_up(void **state)
{
    (void)state;
    wire = loopback_open();
    buffer = map_pages(NULL, 2 * PAGE);
    source = hold(memset(map_pages(NULL, PAGE), 'x', PAGE), PAGE, 0);
    return 0;
}

/* Closing shows that idle regions never keep a domain from being freed. */
static int tear_down(void **state)
{
    (void)state;
    drop(source);
    loopback_close(&wire);
    return 0;
}

TEST(only_what_the_setting_names_is_kept)
{
    assert_int_equal(is_kept(buffer, 0), keeps_local);
    assert_int_equal(is_kept(buffer, LOCAL), keeps_local);
    assert_int_equal(is_kept(buffer, LOCAL | IBV_ACCESS_RELAXED_ORDERING), keeps_local);
    assert_int_equal(is_kept(buffer, IBV_ACCESS_REMOTE_READ), keeps_remote);
    assert_int_equal(is_kept(buffer, REMOTE), keeps_remote);
    assert_false(is_kept(buffer, LOCAL | IBV_ACCESS_MW_BIND));
    assert_int_not_equal(use(buffer, PAGE, LOCAL | IBV_ACCESS_RELAXED_ORDERING),
                         use(buffer, PAGE, LOCAL));
    assert_int_not_equal(drop(ibv_reg_mr_iova(wire.pd, buffer, PAGE, PAGE, LOCAL)),
                         use(buffer, PAGE, LOCAL));
}

/* Fills the page, and has the device copy it. Returns the key that the page's region had. */
static uint32_t send_page(char *page, char byte, const struct ibv_mr *to)
{
    struct ibv_mr *from = hold(memset(page, byte, PAGE), PAGE, LOCAL);

    assert_true(try_write(&wire, from, to->addr, to->rkey, PAGE));
    assert_memory_equal(to->addr, page, PAGE);
    return drop(from);
}

/* No monitor hears of a hole, which takes the file's pages from every mapping. */
TEST(shared_memory_is_kept_from_its_eighth_use_until_a_hole_is_punched)
{
    int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    NEED(file >= 0 && ftruncate(file, PAGE) == 0);
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    NEED(page != MAP_FAILED);
    struct ibv_mr *to = hold(buffer, PAGE, REMOTE);

    uint32_t seventh = 0;
    for (int i = 0; i < 7; i++)
        seventh = send_page(page, 'a', to);
    uint32_t eighth = send_page(page, 'b', to);
    assert_int_not_equal(seventh, eighth);
    assert_int_equal(send_page(page, 'c', to) == eighth, keeps_local);
    NEED(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, PAGE) == 0);
    assert_int_not_equal(send_page(page, 'd', to), eighth);
    drop(to);
    close(file);
}

TEST(a_peer_cannot_write_past_the_end_within_the_page)
{
    use(buffer, PAGE, REMOTE);
    use(buffer, 100, REMOTE);
    struct ibv_mr *mr = hold(buffer, 100, REMOTE);
    assert_true(peer_writes(buffer + 92, mr->rkey));
    assert_false(peer_writes(buffer + 100, mr->rkey));
    drop(mr);
}

static void refuses_a_write_with(unsigned access)
{
    use(buffer, PAGE, REMOTE | IBV_ACCESS_REMOTE_READ);
    use(buffer, PAGE, access);
    struct ibv_mr *mr = hold(buffer, PAGE, access);
    assert_false(peer_writes(buffer, mr->rkey));
    drop(mr);
}

TEST(a_peer_cannot_write_to_a_read_only_region)
{
    refuses_a_write_with(IBV_ACCESS_REMOTE_READ);
}

TEST(a_peer_cannot_write_to_a_local_region)
{
    refuses_a_write_with(LOCAL);
}

TEST(two_live_regions_on_one_buffer_have_two_keys)
{
    for (int round = 0; round < 4; round++) {
        unsigned access = round % 2 ? REMOTE : LOCAL;
        struct ibv_mr *one = hold(buffer, PAGE, access), *other = hold(buffer, PAGE, access);
        assert_int_not_equal(drop(one), drop(other));
    }
}

TEST(a_key_outlives_its_region_only_if_all_are_kept)
{
    struct ibv_mr *mr = hold(buffer, PAGE, REMOTE);
    uint32_t rkey = mr->rkey;

    drop(mr);
    assert_int_equal(peer_writes(buffer, rkey), keeps_remote);
}

TEST(read_only_memory_gets_no_right_to_write)
{
    const unsigned accesses[] = {LOCAL, REMOTE};

    use(buffer, PAGE, LOCAL);
    use(buffer, PAGE, REMOTE);
    assert_int_equal(mprotect(buffer, PAGE, PROT_READ), 0);
    for (int i = 0; i < 2; i++) {
        assert_null(ibv_reg_mr(wire.pd, buffer, PAGE, accesses[i]));
        assert_int_equal(errno, EFAULT);
    }
}

TEST(a_bad_request_gets_the_devices_errno)
{
    assert_null(ibv_reg_mr(wire.pd, buffer, PAGE, IBV_ACCESS_REMOTE_WRITE));
    assert_int_equal(errno, EINVAL);
    assert_null(ibv_reg_mr(wire.pd, buffer, SIZE_MAX - PAGE, LOCAL));
    assert_int_equal(errno, EINVAL);
    assert_int_equal(mprotect(buffer, PAGE, PROT_NONE), 0);
    assert_null(ibv_reg_mr(wire.pd, buffer, PAGE, LOCAL));
    assert_int_equal(errno, EFAULT);
}

TEST(a_domain_is_busy_only_while_a_region_is_held)
{
    struct ibv_pd *pd = ibv_alloc_pd(wire.pd->context);
    uint32_t in_the_other_domain = use(buffer, PAGE, LOCAL);
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer, PAGE, LOCAL);

    assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
    assert_int_not_equal(drop(mr), in_the_other_domain);
    assert_int_equal(ibv_dealloc_pd(pd), 0);
}

/* Soft-RoCE may lack the call, and the region must leave the cache all the same. */
TEST(a_reregistered_region_is_not_kept)
{
    struct ibv_mr *mr = hold(buffer, PAGE, LOCAL);

    ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, REMOTE);
    uint32_t key = drop(mr);
    assert_int_not_equal(use(buffer, PAGE, LOCAL), key);
}

/* The script sets RDMAV_FORK_SAFE, so that registered pages are hidden from children. */
TEST(a_child_can_touch_released_memory_and_register_its_own)
{
    int status;

    use(buffer, PAGE, LOCAL);
    pid_t child = fork();
    if (child == 0) {
        *buffer = 1;
        wire = loopback_open();
        _exit(is_kept(buffer, LOCAL) != keeps_local);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* Each region is passed on, for whichever thread comes next to release. */
static void *hold_and_pass_on(void *passed)
{
    for (int round = 0; round < 100; round++) {
        struct ibv_mr *mr = hold(buffer, PAGE, LOCAL);
        struct ibv_mr *other = __atomic_exchange_n((struct ibv_mr **)passed, mr, __ATOMIC_ACQ_REL);
        NEED(other != mr);
        if (other)
            drop(other);
    }
    return NULL;
}

TEST(threads_never_share_a_region)
{
    struct ibv_mr *passed = NULL;
    pthread_t threads[3];

    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, hold_and_pass_on, &passed), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    drop(passed);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(only_what_the_setting_names_is_kept),
        CASE(shared_memory_is_kept_from_its_eighth_use_until_a_hole_is_punched),
        CASE(a_peer_cannot_write_past_the_end_within_the_page),
        CASE(a_peer_cannot_write_to_a_read_only_region),
        CASE(a_peer_cannot_write_to_a_local_region),
        CASE(two_live_regions_on_one_buffer_have_two_keys),
        CASE(a_key_outlives_its_region_only_if_all_are_kept),
        CASE(read_only_memory_gets_no_right_to_write),
        CASE(a_bad_request_gets_the_devices_errno),
        CASE(a_domain_is_busy_only_while_a_region_is_held),
        CASE(a_reregistered_region_is_not_kept),
        CASE(a_child_can_touch_released_memory_and_register_its_own),
        CASE(threads_never_share_a_region),
    };

    NEED(argc == 2);
    keeps_remote = strcmp(argv[1], "all") == 0;
    keeps_local = strcmp(argv[1], "none") != 0;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
