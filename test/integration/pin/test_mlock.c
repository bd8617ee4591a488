/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/pin/contract.h"

#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static pinpool_t *open_uncached(void)
{
    return open_pool("mpi_leave_pinned=0");
}

TEST(a_page_stays_locked_until_the_last_pool_lets_go)
{
    pinpool_t *one = open_uncached();
    pinpool_t *other = open_uncached();
    char *memory = map_memory(5 * BUFFER);

    pinpool_reg_t *whole = hold(one, memory, 5 * BUFFER);
    pinpool_reg_t *second = hold(other, memory + BUFFER, BUFFER);
    pinpool_reg_t *fourth = hold(other, memory + 3 * BUFFER, BUFFER);
    assert_int_equal(charged(), 5 * BUFFER);
    assert_ok(pinpool_deregister(whole));
    assert_int_equal(charged(), 2 * BUFFER);
    assert_ok(pinpool_deregister(second));
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(fourth));
    assert_ok(pinpool_close(one));
    assert_ok(pinpool_close(other));
}

TEST(random_ranges_lock_exactly_their_union)
{
    enum { PAGES = 64, HELD = 6 };
    pinpool_t *pool = open_uncached();
    size_t page = (size_t)getpagesize();
    char *memory = map_memory(PAGES * page);
    pinpool_reg_t *regs[HELD] = {0};
    uint64_t pages_of[HELD] = {0};
    unsigned seed = 1;

    for (int step = 0; step < 500; step++) {
        size_t i = rand_r(&seed) % HELD;
        size_t first = rand_r(&seed) % (PAGES - 16);
        size_t count = 1 + rand_r(&seed) % 16;
        if (regs[i])
            assert_ok(pinpool_deregister(regs[i]));
        assert_ok(pinpool_register(pool, memory + first * page, count * page, PINPOOL_CACHE_BYPASS,
                                   &regs[i]));
        pages_of[i] = ((UINT64_C(1) << count) - 1) << first;
        uint64_t all = 0;
        for (i = 0; i < HELD; i++)
            all |= pages_of[i];
        assert_int_equal(charged(), __builtin_popcountll(all) * page);
    }
    assert_ok(pinpool_close_force(pool));
}

TEST(a_failed_lock_leaves_the_pages_of_others_locked)
{
    pinpool_t *pool = open_uncached();
    char *memory = map_memory(4 * BUFFER);
    pinpool_reg_t *reg = hold(pool, memory + BUFFER, BUFFER);
    pinpool_reg_t *refused;

    assert_return_code(munmap(memory + 3 * BUFFER, 4 * KIB), errno);
    assert_int_equal(pinpool_register(pool, memory, 4 * BUFFER, 0, &refused), -EFAULT);
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

TEST(pages_behind_holes_are_unlocked)
{
    pinpool_t *pool = open_uncached();
    char *memory = map_memory(5 * BUFFER);
    pinpool_reg_t *reg = hold(pool, memory, 5 * BUFFER);

    assert_return_code(munmap(memory, BUFFER), errno);
    assert_return_code(munmap(memory + 3 * BUFFER, 4 * KIB), errno);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(charged(), 0);
    assert_int_equal(stats_of(pool).failed_deregistrations, 0);
    assert_ok(pinpool_close(pool));
}

TEST(memory_that_replaces_a_held_range_is_locked_and_stays_so)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *old = hold(pool, memory, BUFFER);

    assert_ptr_equal(mmap(memory, BUFFER, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                     memory);
    assert_int_equal(charged(), 0);
    pinpool_reg_t *new = hold(pool, memory, BUFFER);
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(old));
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_deregister(new));
    assert_ok(pinpool_close(pool));
}

TEST(a_pool_leaves_the_program_most_of_its_mappings)
{
    pinpool_t *pool = open_pool(NULL);
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    char limit[32];

    assert_non_null(fgets(limit, sizeof limit, file));
    (void)fclose(file);
    assert_in_range(2 * stats_of(pool).limit_registrations, 1, strtoull(limit, NULL, 10) / 4);
    assert_ok(pinpool_close(pool));
}

TEST(read_only_memory_can_be_locked)
{
    pinpool_t *pool = open_pool(NULL);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg;

    assert_return_code(mprotect(memory, BUFFER, PROT_READ), errno);
    assert_ok(pinpool_register(pool, memory, BUFFER, PINPOOL_REMOTE_READ, &reg));
    assert_int_equal(charged(), BUFFER);
    assert_ok(pinpool_close_force(pool));
}

static int lock_segment_with(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)address - start < segment->p_memsz)
            return syscall(SYS_mlock, start, segment->p_memsz) == 0;
    }
    return 0;
}

/* mlockall() needs the whole address space to fit the limit, so this locks what it would: the
   library's code, and a buffer. */
TEST(a_program_that_locked_everything_keeps_its_locks)
{
    pinpool_t *pool = open_uncached();
    char *memory = map_memory(BUFFER);
    void *code = (void *)(uintptr_t)device_of(pool)->register_mem;

    assert_true(dl_iterate_phdr(lock_segment_with, code));
    assert_return_code(syscall(SYS_mlock, memory, BUFFER), errno);
    size_t locked = charged();
    walk(pool, memory, 1, BUFFER);
    assert_int_equal(charged(), locked);
    assert_return_code(syscall(SYS_munlockall), errno);
    assert_ok(pinpool_close(pool));
}

static pinpool_t *open_default(void)
{
    return open_pool("mpi_leave_pinned=auto");
}

TEST(by_default_a_released_range_is_as_it_was)
{
    pinpool_t *pool = open_default();
    char *memory = map_memory(4 * BUFFER);

    *memory = 1; /* Linux 6.12 does not join again a mapping that any lock has split untouched */
    walk(pool, memory + BUFFER, 1, BUFFER);
    assert_int_equal(charged(), 0);
    assert_return_code(madvise(memory + BUFFER, BUFFER, MADV_DONTNEED), errno);
    assert_ptr_not_equal(mremap(memory, 4 * BUFFER, 64 * BUFFER, MREMAP_MAYMOVE), MAP_FAILED);
    assert_ok(pinpool_close(pool));
}

/* Whether it was made before ours or during it, and whether or not ours is cached. */
TEST(the_programs_own_lock_stays)
{
    for (unsigned way = 0; way < 4; way++) {
        pinpool_t *pool = way & 1 ? open_pool(NULL) : open_default();
        char *memory = map_memory(3 * BUFFER);
        pinpool_reg_t *reg = way & 2 ? hold(pool, memory, 3 * BUFFER) : NULL;

        assert_return_code(mlock(memory + BUFFER, BUFFER), errno);
        assert_ok(pinpool_deregister(reg ? reg : hold(pool, memory, 3 * BUFFER)));
        assert_ok(pinpool_close(pool));
        assert_int_equal(charged(), BUFFER);
        assert_return_code(munlock(memory + BUFFER, BUFFER), errno);
    }
}

TEST(so_does_that_of_a_mapping_which_takes_the_address)
{
    pinpool_t *pool = open_default();
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg = hold(pool, memory, BUFFER);

    assert_ptr_equal(mmap(memory, BUFFER, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_LOCKED, -1, 0),
                     memory);
    assert_ok(pinpool_deregister(reg) || pinpool_close(pool));
    assert_int_equal(charged(), BUFFER);
    assert_return_code(munmap(memory, BUFFER), errno);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTRACT_TESTS,
        PIN_TEST(a_page_stays_locked_until_the_last_pool_lets_go),
        PIN_TEST(random_ranges_lock_exactly_their_union),
        PIN_TEST(a_failed_lock_leaves_the_pages_of_others_locked),
        PIN_TEST(pages_behind_holes_are_unlocked),
        PIN_TEST(memory_that_replaces_a_held_range_is_locked_and_stays_so),
        PIN_TEST(a_pool_leaves_the_program_most_of_its_mappings),
        PIN_TEST(read_only_memory_can_be_locked),
        PIN_TEST(by_default_a_released_range_is_as_it_was),
        PIN_TEST(the_programs_own_lock_stays),
        PIN_TEST(so_does_that_of_a_mapping_which_takes_the_address),
        PIN_TEST(a_program_that_locked_everything_keeps_its_locks),
    };

    use_pin("pin=mlock");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
