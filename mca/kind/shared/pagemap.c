/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/kind/shared/pagemap.h"

#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/descriptor.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>

/* /proc/self has no page tables once the main thread has ended. */
#define PATH "/proc/thread-self/pagemap"

/* The kernel's struct pm_scan_arg and struct page_region, from Linux 6.7. */
struct scan {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t inverted, required, any_of, reported;
};
struct run {
    uint64_t start, end, categories;
};
#define SCAN_IOCTL _IOWR('f', 16, struct scan)
#define SCAN_IS_PRESENT 8

/* When the file is read instead, it has a word for each page. */
#define WORD_IS_PRESENT (UINT64_C(1) << 63)
#define WORDS_AT_ONCE 256

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static unsigned users; /* under the mutex, like warned */
static bool warned;
static atomic_int file = -1; /* or a negative errno; written under the mutex */
static atomic_bool lacks_scan;

static void reset_in_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    users = 0;
    file = -1;
}

__attribute__((constructor)) static void set_up(void)
{
    pp_fork_on_child(reset_in_child);
}

void pp_pagemap_join(void)
{
    pthread_mutex_lock(&mutex);
    if (users++ == 0)
        file = pp_fd_keep(open(PATH, O_RDONLY | O_CLOEXEC));
    pthread_mutex_unlock(&mutex);
}

void pp_pagemap_leave(void)
{
    pthread_mutex_lock(&mutex);
    if (--users == 0)
        pp_fd_close(atomic_exchange(&file, -1));
    pthread_mutex_unlock(&mutex);
}

/* A descriptor that the program has closed is not replaced. Its number would then be free for
   another of ours, which a thread in the middle of a check could read by mistake. */
bool pp_pagemap_is_usable(void)
{
    pthread_mutex_lock(&mutex);
    int opened = file;
    bool usable = opened >= 0 && pp_fd_is_ours(opened);
    bool must_warn = !usable && !warned;

    warned |= must_warn;
    pthread_mutex_unlock(&mutex);
    if (must_warn)
        pp_log(PINPOOL_LOG_WARNING, "shared memory is not cached: %s: %s", PATH,
               opened < 0 ? strerror(-opened) : "the program closed our descriptor");
    return usable;
}

static bool read_says_present(int fd, uintptr_t start, uintptr_t end)
{
    uint64_t words[WORDS_AT_ONCE] = {0};

    for (size_t page = start / pp_page_size; page < end / pp_page_size; page += WORDS_AT_ONCE) {
        size_t count = PP_MIN(end / pp_page_size - page, WORDS_AT_ONCE);
        uint64_t all = WORD_IS_PRESENT;

        if (PP_RAW(pread64, fd, words, count * sizeof *words, page * sizeof *words) !=
            (long)(count * sizeof *words))
            return false;
        for (size_t i = 0; i < count; i++)
            all &= words[i];
        if (!all)
            return false;
    }
    return true;
}

/* The scan looks for one missing page, which is a third quicker than listing those that are there.
 */
bool pp_pagemap_all_present(uintptr_t start, uintptr_t end)
{
    int fd = file;
    struct run run = {0};
    struct scan scan = {.size = sizeof scan,
                        .start = start,
                        .end = end,
                        .runs = (uintptr_t)&run,
                        .run_count = 1,
                        .max_pages = 1,
                        .inverted = SCAN_IS_PRESENT,
                        .required = SCAN_IS_PRESENT,
                        .reported = SCAN_IS_PRESENT};

    if (fd < 0 || !pp_fd_is_ours(fd))
        return false;
    if (!atomic_load_explicit(&lacks_scan, memory_order_relaxed)) {
        long runs = PP_RAW(ioctl, fd, SCAN_IOCTL, &scan);
        if (runs >= 0)
            return runs == 0;
        lacks_scan = runs == -ENOTTY;
    }
    return read_says_present(fd, start, end);
}
