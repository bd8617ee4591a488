/* SPDX-License-Identifier: BSD-3-Clause */
/* Releases at awkward moments, and monitors that others get in the way of. */
#include "test/integration/monitor/fixture.h"
#include "test/support/fake_device.h"

#include <dlfcn.h>
#include <signal.h>

static bool replace(char *buffer)
{
    return ROUTED(munmap, buffer, LENGTH) == 0 && map_again(buffer, LENGTH);
}

static bool becomes_zero(_Atomic uint64_t *count)
{
    for (int i = 0; i < 30000 && *count; i++)
        usleep(1000);
    return !*count;
}

TEST(a_held_registration_is_not_handed_out_again)
{
    pinpool_t *pool = oracle_pool(oracle);
    char *buffer = map_private(LENGTH);
    pinpool_reg_t *held;

    assert_ok(pinpool_register(pool, buffer, LENGTH, PINPOOL_LOCAL_WRITE, &held));
    assert_true(replace(buffer));
    assert_sends(buffer, caches());
    assert_int_equal(oracle_check(oracle, held, buffer, LENGTH), ORACLE_STALE);
    assert_ok(pinpool_deregister(held));
    assert_ok(pinpool_flush(pool, buffer, LENGTH));
    assert_int_equal(stats_of(pool).registrations, 0);
}

TEST(pins_go_with_no_further_call)
{
    struct fake_device fake;
    pinpool_t *pool;
    pinpool_reg_t *reg;

    fake_device_init(&fake, "unprompted");
    assert_ok(pinpool_open(&fake.device, setting->params, &pool));
    for (route = VIA_LIBC; route < VIA_INLINE; route++) {
        char *buffer = map_private(LENGTH);

        assert_ok(pinpool_register(pool, buffer, LENGTH, 0, &reg));
        assert_ok(pinpool_deregister(reg));
        assert_int_equal(fake.live, caches());
        assert_ok(ROUTED(munmap, buffer, LENGTH));
        assert_true(becomes_zero(&fake.live));
    }
    assert_ok(pinpool_close(pool));
}

TEST(the_program_can_report_a_release)
{
    int file = memfd_create("reported", MFD_CLOEXEC);

    assert_ok(ftruncate(file, (off_t)LENGTH));
    char *buffer = mmap(NULL, LENGTH, READ_WRITE, MAP_SHARED, file, 0);
    assert_sends(buffer, false);
    assert_int_equal(stats_of(oracle_pool(oracle)).uncached_shared, caches() ? 2 : 0);
    assert_ok(oracle_try(oracle, buffer, LENGTH, PINPOOL_TRUST_MAPPING));
    pinpool_notify_release(buffer, LENGTH);
    assert_ok(ftruncate(file, 0) || ftruncate(file, (off_t)LENGTH));
    assert_ok(oracle_try(oracle, buffer, LENGTH, PINPOOL_TRUST_MAPPING));
    close(file);
}

/* What is known of one mapping must not rub off on what takes its place. */
TEST(a_new_mapping_is_examined_anew)
{
    char *buffer = map_private(3 * LENGTH);

    assert_sends(buffer, caches());
    assert_true(replace(buffer + LENGTH));
    assert_sends(buffer + LENGTH, caches());
    assert_true(replace(buffer + LENGTH));
    assert_sends(buffer + LENGTH, caches());
    ROUTED(mmap, buffer + 2 * LENGTH, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
           -1);
    assert_sends(buffer + 2 * LENGTH, false);
}

TEST(a_range_is_watched_in_all_of_its_mappings)
{
    char *buffer = map_private(LENGTH);

    assert_ok(madvise(buffer + PAGE, PAGE, MADV_DONTDUMP));
    assert_sends(buffer, caches());
    assert_ok(ROUTED(madvise, buffer + LENGTH - PAGE, PAGE, MADV_DONTNEED));
    assert_sends(buffer, caches());
}

static void assert_write_is_refused(char *buffer)
{
    pinpool_reg_t *reg;

    assert_int_equal(
        pinpool_register(oracle_pool(oracle), buffer, LENGTH, PINPOOL_LOCAL_WRITE, &reg), -EFAULT);
}

TEST(a_right_that_mprotect_took_away_is_not_granted)
{
    char *buffer = map_private(LENGTH);

    for (route = VIA_LIBC; route < VIA_INLINE; route++) {
        for (int rights = PROT_NONE; rights <= PROT_READ; rights += PROT_READ) {
            assert_sends(buffer, caches());
            assert_ok(ROUTED(mprotect, buffer + PAGE, PAGE, rights));
            assert_write_is_refused(buffer);
            assert_ok(ROUTED(mprotect, buffer + PAGE, PAGE, READ_WRITE));
        }
    }
    assert_sends(buffer, caches());
    assert_ok(pkey_mprotect(buffer, PAGE, PROT_READ, -1));
    assert_write_is_refused(buffer);
}

static bool allocate_and_free(void)
{
    void *block;

    return pinpool_alloc(oracle_pool(oracle), 64, 0, &block) == 0 &&
           pinpool_free(oracle_pool(oracle), block) == 0;
}

TEST(with_caching_off_the_first_block_starts_the_monitors)
{
    struct crew crew;
    void *block;

    assert_ok(oracle_open(params_with("mpi_leave_pinned=0"), &oracle));
    assert_sends(map_private(LENGTH), false);
    assert_non_null(why_not("hooks"));
    crew_start(&crew, 4, allocate_and_free);
    crew_stop(&crew);
    assert_int_equal(!why_not("hooks"), caches());
    assert_sends(map_private(LENGTH), false);

    assert_ok(pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block));
    assert_sends(block, true);
    assert_ok(madvise(block, LENGTH, MADV_DONTNEED));
    if (!caches())
        pinpool_notify_release(block, LENGTH);
    assert_ok(oracle_try(oracle, block, LENGTH, 0));
    assert_ok(pinpool_free(oracle_pool(oracle), block));
    assert_ok(pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block));
    assert_ok(oracle_try(oracle, block, LENGTH, 0));
}

static int unmap_unseen(void *start, size_t length)
{
    return (int)ROUTED(munmap, start, length);
}

/* Under the default, the library of inline calls would end caching by itself. */
static void open_with_inline_route(void)
{
    route = VIA_INLINE;
    open_route();
    assert_ok(oracle_open(PARAMS("monitor=hooks"), &oracle));
}

struct patch {
    uint8_t bytes[16];
};

static struct patch jump_to(int (*function)(void *, size_t))
{
#ifdef __aarch64__
    struct patch patch = {{0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6}}; /* ldr x16, .+8; br x16 */
#else
    struct patch patch = {{0xff, 0x25, 2}}; /* jmp *2(%rip) */
#endif
    memcpy(&patch.bytes[8], &function, sizeof function);
    return patch;
}

/* Does to munmap what other hooking libraries do, and returns what was there. */
static struct patch patch_munmap(struct patch patch)
{
    char *entry = dlsym(RTLD_DEFAULT, "munmap");
    char *page = entry - (uintptr_t)entry % PAGE;
    struct patch old;

    assert_ok(mprotect(page, 2 * PAGE, READ_WRITE | PROT_EXEC));
    memcpy(&old, entry, sizeof old);
    memcpy(entry, &patch, sizeof patch);
    __builtin___clear_cache(entry, entry + sizeof patch);
    assert_ok(mprotect(page, 2 * PAGE, PROT_READ | PROT_EXEC));
    return old;
}

static void replace_behind_hooks(char *buffer)
{
    assert_ok(munmap(buffer, LENGTH));
    assert_true(map_again(buffer, LENGTH));
}

TEST(being_overwritten_is_noticed_and_so_is_being_restored)
{
    char *buffer = map_private(LENGTH);

    open_with_inline_route();
    assert_sends(buffer, true);
    struct patch original = patch_munmap(jump_to(unmap_unseen));
    for (int i = 0; i < 2; i++) {
        replace_behind_hooks(buffer);
        assert_sends(buffer, false);
    }
    assert_contains(why_not("hooks"), "has taken munmap over");
    patch_munmap(original);
    replace_behind_hooks(buffer);
    assert_sends(buffer, true);
    assert_null(why_not("hooks"));
}

TEST(an_earlier_patch_is_left_alone)
{
    struct patch theirs = jump_to(unmap_unseen);

    open_with_inline_route();
    assert_ok(oracle_close(oracle));
    struct patch original = patch_munmap(theirs);
    assert_ok(oracle_open(PARAMS("monitor=hooks"), &oracle));
    assert_sends(map_private(LENGTH), false);
    assert_non_null(why_not("hooks"));
    assert_memory_equal(patch_munmap(original).bytes, theirs.bytes, sizeof theirs.bytes);
}

static char *handlers_buffer;
static volatile sig_atomic_t is_armed;
static pthread_t victim;

/* Twice, since the second must not wait for the first to be delivered. */
static void release_in_handler(int signal_number)
{
    (void)signal_number;
    if (is_armed) {
        madvise(handlers_buffer, LENGTH, MADV_DONTNEED);
        replace(handlers_buffer);
        is_armed = false;
    }
}

static bool pester(void)
{
    usleep(20);
    return pthread_kill(victim, SIGUSR1) == 0;
}

/* Reporting in a loop keeps this thread under the library's locks for most of the time. */
TEST(a_signal_handler_may_release_memory)
{
    struct crew crew;

    handlers_buffer = map_private(LENGTH);
    victim = pthread_self();
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = release_in_handler, .sa_flags = SA_RESTART}, NULL);
    crew_start(&crew, 1, pester);
    for (int i = 0; i < scaled(200); i++) {
        crew.failures += oracle_try(oracle, handlers_buffer, LENGTH, 0) != ORACLE_FRESH;
        for (is_armed = true; is_armed;)
            pinpool_notify_release(handlers_buffer + LENGTH, 1);
    }
    crew_stop(&crew);
}

static void *go_on_alone(void *main_thread)
{
    char *shared = mmap(NULL, LENGTH, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *private = prepare_private(fresh_place());
    int wrong = pthread_join(*(pthread_t *)main_thread, NULL);

    usleep(10000);
    for (int i = 0; i < 2; i++)
        wrong |= oracle_try(oracle, shared, LENGTH, 0) | oracle_try(oracle, private, LENGTH, 0);
    _exit(wrong || stats_of(oracle_pool(oracle)).hits != caches());
}

static bool end_main_thread(void)
{
    static pthread_t main_thread;
    pthread_t other;

    main_thread = pthread_self();
    if (open_oracle(NULL) != 0 || pthread_create(&other, NULL, go_on_alone, &main_thread) != 0)
        return false;
    pthread_exit(NULL);
}

/* /proc/self then shows nothing, which must not make shared memory look private. */
TEST(the_main_thread_may_end)
{
    assert_in_child(end_main_thread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PINS(a_held_registration_is_not_handed_out_again),
        cmocka_unit_test_teardown(pins_go_with_no_further_call, close_oracle),
        ON_PINS(the_program_can_report_a_release),
        ON_PINS(a_new_mapping_is_examined_anew),
        ON_PINS(a_range_is_watched_in_all_of_its_mappings),
        ON_PINS(a_right_that_mprotect_took_away_is_not_granted),
        cmocka_unit_test_teardown(with_caching_off_the_first_block_starts_the_monitors,
                                  close_oracle),
        cmocka_unit_test_teardown(being_overwritten_is_noticed_and_so_is_being_restored,
                                  close_oracle),
        cmocka_unit_test_teardown(an_earlier_patch_is_left_alone, close_oracle),
        ON_PINS(a_signal_handler_may_release_memory),
        cmocka_unit_test(the_main_thread_may_end),
    };

    return run_under_each_setting(tests, sizeof tests / sizeof *tests);
}
