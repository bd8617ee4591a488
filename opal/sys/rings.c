/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/rings.h"

#include "opal/sys/mappings/mappings.h"
#include "opal/util/compiler.h"
#include "opal/util/descriptor.h"
#include "opal/util/pages.h"
#include "opal/util/parse/span.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RING_FILE "anon_inode:[io_uring]"
#define SETUP_NO_MMAP (1U << 14) /* IORING_SETUP_NO_MMAP, from Linux 6.5 */

/* Keeps a search from meeting a ring of ours that is not marked yet. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PP_THREAD_LOCAL bool is_making_own;
/* Such a ring can do without a descriptor as well, and nothing shows when it has gone. */
static atomic_bool had_unmapped_ring;

void pp_rings_begin_own(void)
{
    pthread_mutex_lock(&lock);
    is_making_own = true;
}

void pp_rings_end_own(void)
{
    is_making_own = false;
    pthread_mutex_unlock(&lock);
}

bool pp_rings_is_making_own(void)
{
    return is_making_own;
}

void pp_rings_note_foreign(unsigned flags)
{
    if (flags & SETUP_NO_MMAP)
        had_unmapped_ring = true;
}

/* The ring that the last search found. */
static struct found {
    int fd; /* or -1 */
    ino_t inode;
    uintptr_t address; /* or 0 */
} found = {.fd = -1};

struct search {
    void *own_inodes; /* for tsearch(); the keys are the numbers themselves */
    char *name;
    size_t size;
};

static int compare(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

static void keep(void *key)
{
    (void)key;
}

static void look_at_descriptor(struct search *search, DIR *folder, const char *number)
{
    char link[sizeof RING_FILE + 1] = "";
    int fd = (int)pp_leading_number(number, 10);
    struct stat status;

    if (readlinkat(dirfd(folder), number, link, sizeof link - 1) < 0 ||
        strcmp(link, RING_FILE) != 0)
        return;
    bool is_ours = pp_fd_is_ours(fd);
    if (fstat(fd, &status) != 0) /* it has just been closed */
        return;
    if (!is_ours || !tsearch((void *)(uintptr_t)status.st_ino, &search->own_inodes, compare)) {
        (void)snprintf(search->name, search->size, "the io_uring with descriptor %d", fd);
        found = (struct found){fd, status.st_ino, 0};
    }
}

/* A ring that is registered to a thread needs no descriptor. */
static bool look_at_mapping(const struct pp_mapping *mapping, void *context)
{
    struct search *search = context;

    if (strcmp(mapping->name, RING_FILE) != 0 ||
        tfind((void *)(uintptr_t)mapping->inode, &search->own_inodes, compare))
        return true;
    (void)snprintf(search->name, search->size, "the io_uring at %p", (void *)mapping->start);
    found.address = mapping->start;
    return false;
}

static int search_all(struct search *search)
{
    DIR *folder = opendir("/proc/thread-self/fd");

    if (!folder)
        return -errno;
    for (const struct dirent *entry; !*search->name && (entry = readdir(folder));)
        look_at_descriptor(search, folder, entry->d_name);
    closedir(folder);
    return *search->name ? 0 : pp_mappings_each(look_at_mapping, search);
}

int pp_rings_find_foreign(char *name, size_t size)
{
    struct search search = {NULL, name, size};

    *name = '\0';
    pthread_mutex_lock(&lock);
    found = (struct found){.fd = -1};
    int error = search_all(&search);
    pthread_mutex_unlock(&lock);
    tdestroy(search.own_inodes, keep);
    if (!*name && had_unmapped_ring)
        (void)snprintf(name, size, "an io_uring with IORING_SETUP_NO_MMAP");
    return error;
}

bool pp_rings_found_one_has_gone(void)
{
    struct stat status;

    if (found.fd >= 0)
        return fstat(found.fd, &status) != 0 || status.st_ino != found.inode;
    return found.address && !pp_pages_are_mapped((void *)found.address, 1);
}

/* A child must not inherit a ring of ours that is half made. The holder may be waiting for a lock
   that an allocator's fork handler has taken, so this does not wait long. */
static PP_THREAD_LOCAL bool holds_lock_for_fork;

static void before_fork(void)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    holds_lock_for_fork = pthread_mutex_timedlock(&lock, &deadline) == 0;
}

static void after_fork_in_parent(void)
{
    if (holds_lock_for_fork)
        pthread_mutex_unlock(&lock);
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, reset_in_child);
}
