/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel keeps one lock for each page, whoever asked for it. So each range of ours notes the
 * pages that are also the program's: those that were locked before the range came, and those that a
 * hook has seen it lock since.
 */
#include "opal/sys/page_locks.h"

#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/pages.h"

#include <pthread.h>
#include <stdatomic.h>

/* It is held during each lock and unlock, so that the tree always matches the kernel. Hooks take
   it, so nothing under it calls malloc. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pp_interval_tree ranges;
static atomic_bool is_started;

#define FOR_EACH_OVERLAP(each, start, end) \
    for (struct pp_interval * (each) = pp_interval_first_overlap(&ranges, start, end); (each); \
         (each) = pp_interval_next_overlap(each, start, end))

/* A child inherits no locked page. */
static void reset_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    ranges.root = NULL;
}

void pp_page_locks_start(void)
{
    pp_fork_on_child(reset_in_child);
    is_started = true;
}

/* Which pages are the program's. */

static struct pp_page_lock *lock_of(struct pp_interval *range)
{
    return PP_CONTAINER_OF(range, struct pp_page_lock, range);
}

static size_t size_of_bits(const struct pp_page_lock *lock)
{
    return pp_page_ceiling((lock->range.end - lock->range.start) / pp_page_size / 8 + 1);
}

static bool is_programs(const struct pp_page_lock *lock, uintptr_t page)
{
    size_t index = (page - lock->range.start) / pp_page_size;

    return lock->keeps_all || (lock->programs && lock->programs[index / 8] >> index % 8 & 1);
}

static void mark(struct pp_page_lock *lock, uintptr_t start, uintptr_t end, bool as_programs)
{
    if (as_programs && !lock->programs) {
        long bits = PP_RAW(mmap, 0, size_of_bits(lock), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        lock->keeps_all |= pp_raw_failed(bits);
        lock->programs = pp_raw_failed(bits) ? NULL : (uint8_t *)bits;
    }
    start = PP_MAX(start, lock->range.start);
    end = PP_MIN(end, lock->range.end);
    for (uintptr_t page = start; lock->programs && page < end; page += pp_page_size) {
        size_t index = (page - lock->range.start) / pp_page_size;

        lock->programs[index / 8] &= ~(1U << index % 8);
        lock->programs[index / 8] |= (unsigned)as_programs << index % 8;
    }
}

static void free_bits(struct pp_page_lock *lock)
{
    if (lock->programs)
        PP_RAW(munmap, lock->programs, size_of_bits(lock));
}

/* With MS_INVALIDATE, msync does nothing but refuse a range that has a locked page. */
static bool has_locked_page(uintptr_t start, uintptr_t end)
{
    return PP_RAW(msync, start, end - start, MS_INVALIDATE) == -EBUSY;
}

static int mark_locked_pages(struct pp_page_lock *lock, uintptr_t start, uintptr_t end)
{
    if (!has_locked_page(start, end))
        return 0;
    if (end - start == pp_page_size) {
        mark(lock, start, end, true);
        return 0;
    }
    uintptr_t middle = pp_page_floor(start + (end - start) / 2);
    mark_locked_pages(lock, start, middle);
    return mark_locked_pages(lock, middle, end);
}

static void inherit_marks(struct pp_page_lock *lock, const struct pp_page_lock *other)
{
    uintptr_t end = PP_MIN(lock->range.end, other->range.end);

    lock->keeps_all |= other->keeps_all;
    for (uintptr_t page = PP_MAX(lock->range.start, other->range.start);
         other->programs && page < end; page += pp_page_size) {
        if (is_programs(other, page))
            mark(lock, page, page + pp_page_size, true);
    }
}

/* Calls act on each part of a range that is not in the tree, where no other range covers it. */
static int for_each_gap(struct pp_page_lock *lock,
                        int (*act)(struct pp_page_lock *lock, uintptr_t start, uintptr_t end))
{
    uintptr_t done = lock->range.start;

    FOR_EACH_OVERLAP (other, lock->range.start, lock->range.end) {
        int error = other->start > done ? act(lock, done, other->start) : 0;

        if (error)
            return error;
        done = PP_MAX(done, other->end);
    }
    return done < lock->range.end ? act(lock, done, lock->range.end) : 0;
}

/* Unlocking. */

static int call_on_pages(long number, uintptr_t start, uintptr_t end)
{
    return (int)-pp_raw_syscall(number, (long)start, (long)(end - start), 0, 0, 0, 0);
}

/* After mlockall(), even this function's own page is locked. */
static bool program_locked_everything(void)
{
    uintptr_t page = pp_page_floor((uintptr_t)program_locked_everything);

    return has_locked_page(page, page + pp_page_size);
}

/* This harmless advice passes over holes and is refused for locked pages. msync could tell too, but
   valgrind reports it on holes. Kernels before 5.4 always refuse, which only costs time. */
static bool may_hold_locked_pages(uintptr_t start, uintptr_t end)
{
    long result = PP_RAW(madvise, start, end - start, MADV_COLD);

    return result != 0 && result != -ENOMEM;
}

static bool page_is_mapped(uintptr_t page)
{
    unsigned char resident;

    return mincore((void *)page, 1, &resident) == 0;
}

/* munlock stops at the first hole, so what is left of a partly unmapped range is found by halving.
   It also fails, with the same ENOMEM, where it would split a mapping beyond vm.max_map_count. */
static int unlock_pages(uintptr_t start, uintptr_t end)
{
    int error = call_on_pages(SYS_munlock, start, end);

    if (error != ENOMEM)
        return error;
    if (!may_hold_locked_pages(start, end))
        return 0;
    if (end - start == pp_page_size)
        return page_is_mapped(start) ? call_on_pages(SYS_munlock, start, end) : 0;
    uintptr_t middle = pp_page_floor(start + (end - start) / 2);
    error = unlock_pages(start, middle);
    return error ? error : unlock_pages(middle, end);
}

static int unlock_ours(struct pp_page_lock *lock, uintptr_t start, uintptr_t end)
{
    int error = 0;

    if (!lock->programs && !lock->keeps_all)
        return unlock_pages(start, end);
    while (!error && start < end) {
        uintptr_t stop = start;

        while (stop < end && !is_programs(lock, stop))
            stop += pp_page_size;
        error = start < stop ? unlock_pages(start, stop) : 0;
        start = stop + pp_page_size;
    }
    return error;
}

static int unlock_uncovered(struct pp_page_lock *lock)
{
    return program_locked_everything() ? 0 : for_each_gap(lock, unlock_ours);
}

/* The calls. */

int pp_page_lock(struct pp_page_lock *lock, uintptr_t start, uintptr_t end)
{
    *lock = (struct pp_page_lock){.range = {.start = start, .end = end}};
    pthread_mutex_lock(&mutex);
    lock->keeps_all = program_locked_everything();
    if (!lock->keeps_all)
        for_each_gap(lock, mark_locked_pages);
    FOR_EACH_OVERLAP (other, start, end) {
        inherit_marks(lock, lock_of(other));
    }
    /* This also locks pages that other ranges cover: their memory may have been replaced since, and
       the kernel charges a page only once. */
    int error = call_on_pages(SYS_mlock, start, end);
    if (error) {
        unlock_uncovered(lock); /* a failed mlock leaves locked whatever it had reached */
        free_bits(lock);
    } else {
        pp_interval_insert(&ranges, &lock->range);
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int pp_page_unlock(struct pp_page_lock *lock)
{
    pthread_mutex_lock(&mutex);
    pp_interval_remove(&ranges, &lock->range);
    int error = unlock_uncovered(lock);
    if (error)
        pp_interval_insert(&ranges, &lock->range);
    else
        free_bits(lock);
    pthread_mutex_unlock(&mutex);
    return error;
}

void pp_page_locks_note_programs(uintptr_t start, uintptr_t end)
{
    if (!is_started)
        return;
    pthread_mutex_lock(&mutex);
    FOR_EACH_OVERLAP (each, start, end) {
        mark(lock_of(each), start, end, true);
    }
    pthread_mutex_unlock(&mutex);
}

long pp_page_locks_pass_call(long number, const long *arguments, uintptr_t start, uintptr_t end,
                             bool *undid_ours)
{
    bool locks = number == SYS_mlock || number == SYS_mlock2;

    if (!is_started)
        return pp_raw_syscall(number, arguments[0], arguments[1], arguments[2], 0, 0, 0);
    pthread_mutex_lock(&mutex);
    long result = pp_raw_syscall(number, arguments[0], arguments[1], arguments[2], 0, 0, 0);
    if (result == 0 && start < end) {
        FOR_EACH_OVERLAP (each, start, end) {
            mark(lock_of(each), start, end, locks);
            lock_of(each)->keeps_all &= number != SYS_munlockall;
            *undid_ours = !locks;
        }
    }
    pthread_mutex_unlock(&mutex);
    return result;
}
