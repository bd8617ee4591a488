/* SPDX-License-Identifier: BSD-3-Clause */
/* A kind that is loaded from a file, on a fake device. Each test ends with every token dropped. */
#include "test/integration/kind/tagged.h"
#include "test/support/fake_device.h"
#include "test/support/testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

/* Tests run in the build directory. */
#define COMPONENTS "test/integration/kind/.libs"
#define LENGTH (4 * MIB)

static struct fake_device fake;
static struct tagged *tagged;
static pinpool_t *pool;
static char *memory;

static int set_up(void **state)
{
    (void)state;
    fake_device_init(&fake, "outside");
    assert_ok(pinpool_open(&fake.device, PARAMS("component_path=" COMPONENTS), &pool));
    tagged = dlsym(dlopen(COMPONENTS "/pinpool_kind_tagged.so", RTLD_NOW | RTLD_NOLOAD), "tagged");
    memory = mmap(NULL, LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!tagged || memory == MAP_FAILED)
        return -1;
    *tagged = (struct tagged){.start = (uintptr_t)memory, .length = LENGTH};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    fake.deregister_error = 0;
    return pinpool_close(pool) || fake.live || fake.misuses || tagged->tokens;
}

static int use(size_t offset, size_t length)
{
    pinpool_reg_t *reg;
    int error = pinpool_register(pool, memory + offset, length, 0, &reg);

    return error ? error : pinpool_deregister(reg);
}

TEST(it_widens_caches_and_checks)
{
    assert_ok(use(MIB, 100));
    assert_ok(use(3 * MIB, KIB));
    assert_int_equal(fake.registered, 1);
    assert_int_equal(fake.live_bytes, LENGTH);
    tagged->tag++;
    assert_ok(use(MIB, 100));
    assert_int_equal(fake.registered, 2);
}

static void *held_handle;

static void *hold(void *unused)
{
    pinpool_reg_t *reg;

    if (pinpool_register(pool, memory, 100, 0, &reg) == 0)
        held_handle = pinpool_reg_handle(reg);
    return unused;
}

static void *release(void *unused)
{
    tagged->tag += pinpool_deregister_handle(pool, held_handle) == 0;
    return unused;
}

static void on_another_thread(void *(*run)(void *))
{
    pthread_t thread;

    assert_ok(pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL));
}

static void release_on_another_thread(void)
{
    tagged->on_check = NULL;
    on_another_thread(release);
}

/* Such a release takes the newest reference, which is the checking thread's. */
TEST(a_release_by_handle_during_a_failing_check_is_not_lost)
{
    on_another_thread(hold);
    tagged->on_check = release_on_another_thread;
    hold(NULL);
    assert_int_equal(fake.registered, 2);
    assert_ok(pinpool_deregister_handle(pool, held_handle));
    assert_ok(pinpool_flush_kind(pool, "tagged"));
}

TEST(without_a_token_nothing_is_kept)
{
    tagged->stamp_error = -ENOSPC;
    assert_ok(use(0, 100));
    assert_int_equal(fake.live, 0);
}

TEST(a_failed_pin_drops_its_token)
{
    fake.register_error = -EIO;
    assert_int_equal(use(0, 100), -EIO);
    assert_int_equal(tagged->tokens, 0);
}

TEST(a_refusal_names_the_kind)
{
    tagged->classify_error = -EPERM;
    assert_int_equal(use(0, 100), -EPERM);
    assert_contains(pinpool_last_error(), "the kind tagged");
    assert_int_equal(fake.registered, 0);
}

TEST(a_range_that_would_shrink_is_refused)
{
    tagged->length = MIB;
    assert_int_equal(use(0, 2 * MIB), -EINVAL);
    assert_contains(pinpool_last_error(), "does not cover the request");
}

TEST(a_flush_reports_what_the_device_keeps)
{
    assert_ok(use(0, 100));
    fake.deregister_error = -EBUSY;
    assert_int_equal(pinpool_flush_kind(pool, "tagged"), -EIO);
    assert_ok(pinpool_flush_kind(pool, "shared"));
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(it_widens_caches_and_checks),
        CASE(a_release_by_handle_during_a_failing_check_is_not_lost),
        CASE(without_a_token_nothing_is_kept),
        CASE(a_failed_pin_drops_its_token),
        CASE(a_refusal_names_the_kind),
        CASE(a_range_that_would_shrink_is_refused),
        CASE(a_flush_reports_what_the_device_keeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
