/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/allocator/size_class.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"
#include "test/support/testing.h"
#include "test/unit/allocator/fake_owner.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static struct fake_owner owner;

TEST(every_size_gets_the_smallest_class_that_holds_it)
{
    for (size_t size = 1; size <= PP_ALLOC_LARGEST_CLASS_SIZE; size++) {
        unsigned size_class = pp_size_class(size);
        size_t alignment = size & -size;
        assert_true(size_class < PP_ALLOC_CLASSES);
        assert_true(pp_class_size(size_class) >= size);
        assert_true(size_class == 0 || pp_class_size(size_class - 1) < size);
        assert_int_equal(pp_class_size(size_class) % PP_MAX(alignment, PP_ALLOC_GRAIN), 0);
    }
}

struct extent {
    char *start;
    size_t size;
};

static void assert_apart(const struct extent *all, size_t count, const struct extent *one)
{
    for (const struct extent *other = all; other < all + count; other++) {
        if (other != one && other->start)
            assert_true(other->start + PP_MAX(other->size, 1) <= one->start ||
                        one->start + PP_MAX(one->size, 1) <= other->start);
    }
}

static void exercise(size_t budget, unsigned size_bits, unsigned seed)
{
    struct extent live[300] = {0};
    size_t served = 0;

    fake_owner_open(&owner, budget, NULL);
    owner.forbid_access = true;
    for (int step = 0; step < 20000; step++) {
        struct extent *slot = &live[(size_t)rand_r(&seed) % PP_COUNT_OF(live)];
        size_t size = (size_t)rand_r(&seed) % ((size_t)2 << (unsigned)rand_r(&seed) % size_bits);
        size_t alignment = rand_r(&seed) % 4 ? 0 : (size_t)1 << rand_r(&seed) % 23;
        void *block = NULL;

        assert_ok(pp_allocator_free(owner.allocator, slot->start));
        int error = pp_allocator_alloc(owner.allocator, size, alignment, &block);
        assert_true(error == 0 || (error == -EAGAIN && !block));
        *slot = (struct extent){block, size};
        assert_int_equal((uintptr_t)block % PP_MAX(alignment, PP_ALLOC_GRAIN), 0);
        if (block)
            assert_apart(live, PP_COUNT_OF(live), slot);
        served += !error;
    }
    assert_true(served > 2000);
    for (size_t i = 0; i < PP_COUNT_OF(live); i++)
        assert_ok(pp_allocator_free(owner.allocator, live[i].start));
    assert_true(pp_allocator_trim(owner.allocator));
    assert_int_equal(owner.bytes, 0);
    fake_owner_close(&owner);
}

TEST(random_blocks_are_aligned_apart_untouched_and_all_given_back)
{
    exercise(4 * GIB, 23, 1);
    exercise(7 * MIB, 18, 2);
    exercise(14 * pp_page_size, 10, 3);
}

#define MODEL_UNITS 512

static bool model_has_room(const bool *used, size_t units, size_t alignment)
{
    for (size_t start = 0; start + units <= MODEL_UNITS; start += alignment) {
        if (!memchr(used + start, true, units))
            return true;
    }
    return false;
}

/* In one chunk that cannot be added to, against a map of its units. Alignments grow as it goes. */
TEST(a_large_or_aligned_block_is_refused_only_if_no_gap_holds_it)
{
    bool used[MODEL_UNITS] = {true};
    struct extent live[60] = {0};
    unsigned seed = 4;
    size_t refusals = 0;

    fake_owner_open(&owner, GIB, NULL);
    char *base = must_alloc(&owner, 1, 2 * PP_ALLOC_UNIT);
    assert_ptr_equal(base, owner.last_base);
    assert_int_equal(owner.last_length, MODEL_UNITS * PP_ALLOC_UNIT);
    owner.error = -EAGAIN;
    for (unsigned step = 0; step < 8000; step++) {
        struct extent *slot = &live[(size_t)rand_r(&seed) % PP_COUNT_OF(live)];
        size_t alignment = (size_t)1 << (unsigned)rand_r(&seed) % (2 + step / 1000);
        /* With less, an unaligned block would come from a slab. */
        size_t units = (alignment == 1 ? 17 : 1) + (size_t)rand_r(&seed) % 16;
        void *block = NULL;

        if (slot->start)
            memset(used + (slot->start - base) / PP_ALLOC_UNIT, false, slot->size);
        assert_ok(pp_allocator_free(owner.allocator, slot->start));
        int error = pp_allocator_alloc(owner.allocator, units * PP_ALLOC_UNIT,
                                       alignment * PP_ALLOC_UNIT, &block);
        assert_int_equal(error, model_has_room(used, units, alignment) ? 0 : -EAGAIN);
        *slot = (struct extent){block, units};
        if (block)
            memset(used + (slot->start - base) / PP_ALLOC_UNIT, true, units);
        refusals += !block;
    }
    assert_in_range(refusals, 500, 7500);
    fake_owner_close(&owner);
}

TEST(bad_arguments_are_explained)
{
    void *block = &owner;

    fake_owner_open(&owner, 8 * MIB, NULL);
    assert_ok(pp_allocator_free(owner.allocator, must_alloc(&owner, 48, 0)));
    assert_int_equal(pp_allocator_alloc(owner.allocator, 48, 48, &block), -EINVAL);
    assert_contains(pinpool_last_error(), "power of two");
    assert_int_equal(pp_allocator_alloc(owner.allocator, 48, 0, NULL), -EINVAL);
    assert_int_equal(pp_allocator_realloc(owner.allocator, 48, 0, NULL), -EINVAL);
    assert_int_equal(pp_allocator_alloc(owner.allocator, SIZE_MAX, 0, &block), -E2BIG);
    assert_int_equal(pp_allocator_alloc(owner.allocator, SIZE_MAX - 8, 64, &block), -E2BIG);
    assert_int_equal(pp_allocator_alloc(owner.allocator, 1, SIZE_MAX / 2 + 1, &block), -E2BIG);
    assert_int_equal(pp_allocator_alloc(owner.allocator, GIB, 0, &block), -E2BIG);
    assert_int_equal(owner.final_refusals, 1);
    owner.error = -EIO;
    assert_int_equal(pp_allocator_alloc(owner.allocator, 2 * MIB, 0, &block), -EIO);
    assert_ptr_equal(block, &owner);
    fake_owner_close(&owner);
}

static void assert_refused(void *address, const char *why)
{
    void *block = address;

    assert_int_equal(pp_allocator_free(owner.allocator, address), -EINVAL);
    assert_contains(pinpool_last_error(), why);
    assert_int_equal(pp_allocator_realloc(owner.allocator, 10, 0, &block), -EINVAL);
    assert_ptr_equal(block, address);
}

TEST(foreign_interior_and_double_frees_are_reported)
{
    static const size_t sizes[] = {32, 5000, 64 * KIB, 100 * KIB, 5 * MIB};
    char *unreadable = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct fake_owner other;

    fake_owner_open(&owner, GIB, NULL);
    fake_owner_open(&other, GIB, NULL);
    assert_refused(unreadable + 64 * KIB, "not from this pool");
    for (size_t i = 0; i < PP_COUNT_OF(sizes); i++) {
        char *block = must_alloc(&owner, sizes[i], 0);
        assert_refused(must_alloc(&other, sizes[i], 0), "not from this pool");
        assert_refused(block + 1, "not the start");
        assert_refused(block + 16, "not the start");
        assert_refused((void *)~(uintptr_t)block, "not from this pool");
        assert_refused((void *)((uintptr_t)block | ~(UINTPTR_MAX >> 1)), "not from this pool");
        assert_ok(pp_allocator_free(owner.allocator, block));
        assert_refused(block, "already free");
        assert_true(pp_allocator_trim(owner.allocator));
        assert_refused(block, "given back");
    }
    assert_refused((void *)UINTPTR_MAX, "not from this pool");
    munmap(unreadable, MIB);
    fake_owner_close(&other);
    fake_owner_close(&owner);
}

TEST(realloc_keeps_the_contents_and_the_alignment)
{
    static const size_t sizes[] = {1, 16, 17, 4000, 70 * KIB, 71 * KIB, 3 * MIB, 60 * KIB, 9, 0};
    void *block = NULL;
    size_t kept = 0;

    fake_owner_open(&owner, 64 * MIB, NULL);
    for (size_t i = 0; i < PP_COUNT_OF(sizes); i++) {
        size_t alignment = (size_t)1 << (i * 5 % 16);
        assert_ok(pp_allocator_realloc(owner.allocator, sizes[i], alignment, &block));
        assert_int_equal((uintptr_t)block % alignment, 0);
        for (size_t j = 0; j < PP_MIN(kept, sizes[i]); j++)
            assert_int_equal(((uint8_t *)block)[j], (i + j) % 251);
        for (kept = 0; kept < sizes[i]; kept++)
            ((uint8_t *)block)[kept] = (uint8_t)((i + 1 + kept) % 251);
    }
    assert_ok(pp_allocator_free(owner.allocator, block));
    pp_allocator_trim(owner.allocator);
    assert_int_equal(owner.bytes, 0);
    fake_owner_close(&owner);
}

TEST(with_no_room_a_block_can_shrink_but_not_grow)
{
    fake_owner_open(&owner, MIB, NULL);
    void *whole = must_alloc(&owner, MIB, 0);
    void *block = whole;
    assert_int_equal(pp_allocator_realloc(owner.allocator, MIB + 1, 0, &block), -E2BIG);
    size_t refusals = owner.final_refusals;
    assert_ok(pp_allocator_realloc(owner.allocator, 100, 0, &block));
    assert_ptr_equal(block, whole);
    assert_int_equal(owner.final_refusals, refusals);
    fake_owner_close(&owner);
}

TEST(growing_by_small_steps_seldom_moves)
{
    void *block = NULL;
    size_t moves = 0;

    fake_owner_open(&owner, GIB, NULL);
    for (size_t size = MIB; size < 8 * MIB; size += 4 * KIB) {
        void *before = block;
        assert_ok(pp_allocator_realloc(owner.allocator, size, 0, &block));
        moves += block != before;
    }
    assert_in_range(moves, 2, 12);
    assert_true(owner.bytes < 24 * MIB);
    fake_owner_close(&owner);
}

TEST(a_budget_of_14_pages_can_be_used_up_in_any_way)
{
    const size_t budget = 14 * pp_page_size;
    void *blocks[4096];

    fake_owner_open(&owner, budget, NULL);
    for (size_t size = pp_page_size / 256; size <= 2 * pp_page_size; size *= 2) {
        size_t count = 0;
        /* Where a page has several units, the last size's cached blocks could split one unevenly.
         */
        if (size > PP_ALLOC_UNIT && size <= pp_page_size)
            assert_true(pp_allocator_trim(owner.allocator));
        while (pp_allocator_alloc(owner.allocator, size, 0, &blocks[count]) == 0)
            count++;
        assert_int_equal(count * size, budget);
        while (count)
            assert_ok(pp_allocator_free(owner.allocator, blocks[--count]));
    }
    /* Most of these have a class or a slab that is larger than what is left. */
    for (size_t pages = 14; pages; pages--) {
        assert_true(pp_allocator_trim(owner.allocator));
        owner.bytes = budget - pages * pp_page_size;
        owner.final_refusals = 0;
        assert_ok(
            pp_allocator_free(owner.allocator, must_alloc(&owner, pages * pp_page_size - 3000, 0)));
        assert_int_equal(owner.final_refusals, 0);
    }
    fake_owner_close(&owner);
}

TEST(the_empty_slabs_of_one_class_serve_others_before_a_new_chunk)
{
    void *blocks[1024];

    fake_owner_open(&owner, 4 * GIB, NULL);
    void *keeper = must_alloc(&owner, 1, 0); /* so that the chunk is not simply exchanged */
    for (size_t size = KIB; size <= 8 * KIB; size *= 2) {
        size_t count = 0;
        while (count < MIB / size)
            blocks[count++] = must_alloc(&owner, size, 0);
        while (count)
            assert_ok(pp_allocator_free(owner.allocator, blocks[--count]));
    }
    assert_int_equal(owner.pins, 1);
    assert_ok(pp_allocator_free(owner.allocator, keeper));
    fake_owner_close(&owner);
}

TEST(chunks_are_large_and_few_but_shrink_to_what_is_left)
{
    fake_owner_open(&owner, 4 * GIB, NULL);
    assert_int_equal(owner.pins, 0);
    for (int i = 0; i < 4096; i++)
        must_alloc(&owner, 64 * KIB, 0);
    assert_in_range(owner.pins, 8, 24);
    assert_in_range(owner.bytes, 256 * MIB, 288 * MIB);
    fake_owner_close(&owner);

    fake_owner_open(&owner, 64 * MIB, NULL);
    owner.bytes = 64 * MIB - 200 * KIB;
    must_alloc(&owner, 100, 0);
    assert_int_equal(owner.last_length, 128 * KIB);
    assert_int_equal(owner.final_refusals, 0);
    fake_owner_close(&owner);
}

TEST(a_small_block_does_not_keep_a_large_chunk_pinned)
{
    fake_owner_open(&owner, 7 * MIB, NULL);
    assert_ok(pp_allocator_free(owner.allocator, must_alloc(&owner, 6 * MIB, 0)));
    assert_ok(pp_allocator_free(owner.allocator, must_alloc(&owner, 5 * MIB, 0)));
    assert_int_equal(owner.pins, 1);
    must_alloc(&owner, 16, 0);
    assert_false(pp_allocator_trim(owner.allocator));
    assert_true(owner.bytes < MIB);
    fake_owner_close(&owner);
}

TEST(a_chunk_is_empty_once_its_blocks_are_neither_in_use_nor_cached)
{
    fake_owner_open(&owner, GIB, NULL);
    assert_false(pp_allocator_has_empty_chunk(owner.allocator));
    void *small = must_alloc(&owner, 16, 0);
    void *large = must_alloc(&owner, 48 * MIB, 0);
    assert_false(pp_allocator_has_empty_chunk(owner.allocator));
    assert_false(pp_allocator_release_empty_chunks(owner.allocator));

    assert_ok(pp_allocator_free(owner.allocator, small));
    assert_ok(pp_allocator_free(owner.allocator, large));
    assert_true(pp_allocator_has_empty_chunk(owner.allocator));
    assert_true(pp_allocator_release_empty_chunks(owner.allocator));
    assert_false(pp_allocator_has_empty_chunk(owner.allocator));
    assert_int_equal(owner.bytes, 2 * MIB); /* the small block is in this thread's cache */
    assert_true(pp_allocator_trim(owner.allocator));
    assert_int_equal(owner.bytes, 0);
    assert_false(pp_allocator_has_empty_chunk(owner.allocator));
    fake_owner_close(&owner);
}

/* The VmFlags of the mapping that holds the address. */
static void assert_advice(const void *address, const char *flag)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512] = "";
    bool inside = false;

    assert_non_null(maps);
    while (fgets(line, sizeof line, maps) && !(inside && strncmp(line, "VmFlags:", 8) == 0)) {
        char *dash;
        uintptr_t start = strtoull(line, &dash, 16);
        if (*dash == '-')
            inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoull(dash + 1, NULL, 16);
    }
    (void)fclose(maps);
    assert_contains(line, flag);
}

TEST(huge_pages_lie_wholly_within_a_chunk)
{
    if (access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0)
        skip_for_lack_of("transparent huge pages");
    fake_owner_open(&owner, GIB, NULL);
    assert_advice(must_alloc(&owner, 16, 0), " hg");
    assert_int_equal((uintptr_t)owner.last_base % (2 * MIB), 0);
    assert_int_equal(owner.last_length, 2 * MIB);
    char *odd = must_alloc(&owner, 5 * MIB, 0);
    assert_advice(odd + 4 * MIB - 1, " hg");
    assert_advice(odd + 4 * MIB, " nh");
    fake_owner_close(&owner);

    fake_owner_open(&owner, 7 * MIB, NULL);
    assert_advice(must_alloc(&owner, 16, 0), " nh");
    fake_owner_close(&owner);
}

static bool child_keeps_off(void *inherited)
{
    struct fake_owner own;
    void *block = inherited;

    fake_owner_open(&own, MIB, NULL);
    return pp_allocator_alloc(owner.allocator, 64, 0, &block) == -ESTALE &&
           pp_allocator_realloc(owner.allocator, 64, 0, &block) == -ESTALE &&
           pp_allocator_free(owner.allocator, inherited) == -ESTALE &&
           !pp_allocator_trim(owner.allocator) &&
           pp_allocator_alloc(own.allocator, 64, 0, &block) == 0 &&
           pp_allocator_free(own.allocator, block) == 0;
}

TEST(a_child_cannot_use_its_parents_allocator_but_can_have_its_own)
{
    int status;

    fake_owner_open(&owner, MIB, NULL);
    void *block = must_alloc(&owner, 64, 0);
    assert_ok(pp_allocator_free(owner.allocator, must_alloc(&owner, 64, 0)));
    pid_t child = fork();
    if (child == 0)
        _exit(!child_keeps_off(block));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(pp_allocator_free(owner.allocator, block));
    fake_owner_close(&owner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_gets_the_smallest_class_that_holds_it),
        cmocka_unit_test(random_blocks_are_aligned_apart_untouched_and_all_given_back),
        cmocka_unit_test(a_large_or_aligned_block_is_refused_only_if_no_gap_holds_it),
        cmocka_unit_test(bad_arguments_are_explained),
        cmocka_unit_test(foreign_interior_and_double_frees_are_reported),
        cmocka_unit_test(realloc_keeps_the_contents_and_the_alignment),
        cmocka_unit_test(with_no_room_a_block_can_shrink_but_not_grow),
        cmocka_unit_test(growing_by_small_steps_seldom_moves),
        cmocka_unit_test(a_budget_of_14_pages_can_be_used_up_in_any_way),
        cmocka_unit_test(the_empty_slabs_of_one_class_serve_others_before_a_new_chunk),
        cmocka_unit_test(chunks_are_large_and_few_but_shrink_to_what_is_left),
        cmocka_unit_test(a_small_block_does_not_keep_a_large_chunk_pinned),
        cmocka_unit_test(a_chunk_is_empty_once_its_blocks_are_neither_in_use_nor_cached),
        cmocka_unit_test(huge_pages_lie_wholly_within_a_chunk),
        cmocka_unit_test(a_child_cannot_use_its_parents_allocator_but_can_have_its_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
