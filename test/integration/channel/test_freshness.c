/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory changes between a pin and its collection. io_uring's pins judge what is handed out. */
#include "test/integration/channel/loop.h"
#include "test/support/oracle/oracle.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define LENGTH (64 * KIB)

struct setting {
    const char *param;
    int sharing;
    unsigned flags;
};

static char *map(void *at, int sharing)
{
    char *base = mmap(at, LENGTH, PROT_READ | PROT_WRITE,
                      sharing | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

    assert_ptr_not_equal(base, MAP_FAILED);
    return base;
}

/* Leaves a completion ready. The channel is new, since an old one may be readable for nothing. */
static char *pin(struct oracle *oracle, const struct setting *setting)
{
    close_channel();
    open_channel(oracle_pool(oracle));
    char *base = map(NULL, setting->sharing);
    submit_miss(base, LENGTH, setting->flags | PINPOOL_LOCAL_WRITE, NULL);
    await_readable();
    return base;
}

static void assert_fresh_and_unmap(struct oracle *oracle, char *base)
{
    struct pinpool_completion done = collect();

    assert_string_equal(done.message, "");
    assert_int_equal(oracle_check(oracle, done.reg, base, LENGTH), ORACLE_FRESH);
    assert_ok(pinpool_deregister(done.reg));
    assert_int_equal(try_collect(), -EAGAIN);
    munmap(base, LENGTH);
}

static struct oracle *open_oracle(const char *param)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    struct oracle *oracle;

    if (oracle_open(PARAMS("mpool=rdma", param), &oracle) != 0)
        skip_for_lack_of("io_uring");
    assert_ok(pinpool_get_info(oracle_pool(oracle), &info));
    if (param && strstr(param, "monitor=") && !info.caching) {
        assert_ok(oracle_close(oracle));
        skip_for_lack_of(param);
    }
    return oracle;
}

static void only_fresh_pages_are_handed_out(void **state)
{
    const struct setting *setting = *state;
    struct oracle *oracle = open_oracle(setting->param);

    assert_fresh_and_unmap(oracle, pin(oracle, setting));
    assert_fresh_and_unmap(oracle, map(pin(oracle, setting), setting->sharing));

    char *base = pin(oracle, setting);
    assert_int_equal(madvise(base + LENGTH / 2, LENGTH / 2, MADV_DONTNEED), 0);
    assert_fresh_and_unmap(oracle, base);

    /* A flush takes the entry out of the invalidations' reach. */
    base = pin(oracle, setting);
    assert_int_equal(pinpool_flush(oracle_pool(oracle), base, LENGTH), -EBUSY);
    assert_fresh_and_unmap(oracle, map(base, setting->sharing));

    /* Inaccessible in place of unmapped, so that nothing else can take the address. */
    base = pin(oracle, setting);
    assert_ptr_not_equal(
        mmap(base, LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), MAP_FAILED);
    struct pinpool_completion done = collect();
    assert_int_equal(done.error, -EFAULT);
    assert_null(done.reg);
    munmap(base, LENGTH);

    close_channel();
    assert_ok(oracle_close(oracle));
}

/* No monitor hears of this. The first requests are not cached, and the later ones are. */
TEST(a_hole_that_is_punched_meanwhile_is_noticed)
{
    struct oracle *oracle = open_oracle(NULL);
    int file = memfd_create("punched", MFD_CLOEXEC);

    assert_ok(ftruncate(file, LENGTH));
    char *base = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    for (int i = 0; i < 6; i++) {
        open_channel(oracle_pool(oracle));
        submit_miss(base, LENGTH, PINPOOL_LOCAL_WRITE | (i % 3 ? 0 : PINPOOL_CACHE_BYPASS), NULL);
        await_readable();
        assert_ok(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, LENGTH / 2));
        struct pinpool_completion done = collect();
        assert_string_equal(done.message, "");
        assert_int_equal(oracle_check(oracle, done.reg, base, LENGTH), ORACLE_FRESH);
        assert_ok(pinpool_deregister(done.reg));
        assert_ok(pinpool_flush(oracle_pool(oracle), base, LENGTH));
        close_channel();
    }
    assert_ok(oracle_close(oracle) || munmap(base, LENGTH) || close(file));
}

#define SETTING(name, ...) \
    { \
        name, only_fresh_pages_are_handed_out, NULL, NULL, &(struct setting) \
        { \
            __VA_ARGS__ \
        } \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING("cached", NULL, MAP_PRIVATE, 0),
        SETTING("bypassing the cache", NULL, MAP_PRIVATE, PINPOOL_CACHE_BYPASS),
        SETTING("shared memory", NULL, MAP_SHARED, 0),
        SETTING("caching off", "mpi_leave_pinned=0", MAP_PRIVATE, 0),
        SETTING("hooks alone", "monitor=hooks", MAP_PRIVATE, 0),
        cmocka_unit_test(a_hole_that_is_punched_meanwhile_is_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
