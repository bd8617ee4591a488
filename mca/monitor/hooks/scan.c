/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The monitor that shows that nothing can pass the hooks. It reports no release itself. It fails
 * while a mapped file other than libc can make a mapping system call, or while the process has an
 * io_uring that could discard memory.
 *
 * Code that no file holds, such as a JIT compiler's, is taken to call libc.
 *
 * The work is done by survey(), before the monitors' lock is taken, because hooking a peer calls
 * the dynamic loader. check() only hands its verdict over.
 */
#include "mca/monitor/hooks/arrivals.h"
#include "mca/monitor/hooks/intercept.h"
#include "mca/monitor/hooks/libc.h"
#include "mca/monitor/hooks/peers.h"
#include "opal/sys/code/sites.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/objects.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/sys/rings.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define WAY_OUT "; if registered memory changes only through libc, set PINPOOL_MCA_monitor=hooks"
#define MOST_FILES 2048 /* that are remembered as cleared; any others are scanned each time */
#define MOST_PASSES 16

struct file_id {
    uint64_t device;
    uint64_t inode;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_running;

/* Under the lock. */
static char verdict[768];     /* empty if all is proven */
static bool verdict_may_pass; /* it comes of an error, such as a lack of descriptors */
static struct file_id cleared[MOST_FILES];
static size_t cleared_count;
static char line[PATH_MAX + 128];

/* One pass over the process's mappings. */
struct pass {
    char *peer;        /* the path of a library that must be hooked before the next pass */
    uintptr_t culprit; /* an address in the file that the verdict names */
    bool may_hook;
};

__attribute__((format(printf, 1, 2))) static void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(verdict, sizeof verdict - strlen(WAY_OUT), format, arguments);
    va_end(arguments);
    memcpy(verdict + strlen(verdict), WAY_OUT, sizeof WAY_OUT);
}

/* One file. */

/* A path may lead to another file by now. Some file systems give stat() another inode than a
   mapping shows, so a difference is settled by mapping the file. */
static bool is_file_of(int fd, const struct pp_mapping *mapping)
{
    struct stat status;
    struct pp_mapping trial;

    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (status.st_ino == mapping->inode)
        return true;
    long page = PP_RAW(mmap, 0, pp_page_size, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (pp_raw_failed(page))
        return false;
    bool same = pp_mapping_read(page, &trial) && trial.inode == mapping->inode &&
                trial.device == mapping->device;
    PP_RAW(munmap, page, pp_page_size);
    return same;
}

struct search {
    const struct pp_mapping *mapping;
    bool found;
};

static bool is_harmless(const struct pp_call_site *site, void *context)
{
    struct search *search = context;
    uintptr_t address = search->mapping->start + (site->offset - search->mapping->offset);

    search->found = pp_intercept_must_see(site->number) && !pp_is_raw_syscall(address);
    return !search->found;
}

/* 0, -EPERM if the file can pass the hooks, or why it could not be scanned. */
static int scan_file(const struct pp_mapping *mapping)
{
    struct search search = {mapping, false};
    int fd = open(mapping->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0)
        return errno == EPERM ? -EACCES : -errno;
    int error = is_file_of(fd, mapping) ? pp_find_call_sites(fd, is_harmless, &search) : -ESTALE;
    close(fd);
    return search.found ? -EPERM : error;
}

static void explain(const char *file, int error)
{
    verdict_may_pass = error == -EMFILE || error == -ENFILE || error == -ENOMEM;
    if (error == -EPERM)
        fail("%s can make mapping system calls without libc", file);
    else if (error == -ENOSYS)
        fail("this pinpool was built without Zydis, and cannot scan code for system calls");
    else
        fail("%s cannot be scanned (%s)", file, strerror(-error));
}

/* All files. */

static struct file_id *find_cleared(const struct pp_mapping *mapping)
{
    for (struct file_id *each = cleared; each < cleared + cleared_count; each++) {
        if (each->inode == mapping->inode && each->device == mapping->device)
            return each;
    }
    return NULL;
}

/* A compiler that must not have code both writable and executable maps a temporary file twice. */
static bool is_generated(const struct pp_mapping *mapping)
{
    return mapping->backing == PP_BACKING_PRIVATE || mapping->backing == PP_BACKING_DEVICE ||
           (mapping->shared && (mapping->is_only_memory || strstr(mapping->name, " (deleted)")));
}

/* It goes on after a failure, because an inode's number is used again for other files: each
   arrival must be struck off the cleared ones. */
static bool judge(const struct pp_mapping *mapping, void *context)
{
    struct pass *pass = context;
    bool is_new = pp_arrivals_overlap(mapping->start, mapping->end);

    if (!(mapping->executable || is_new) || is_generated(mapping) || pp_libc_has(mapping->start))
        return true;
    struct file_id *known = find_cleared(mapping);
    if (known && is_new)
        *known = cleared[--cleared_count];
    if ((known && !is_new) || *verdict || pp_peer_is_hooked(mapping->start))
        return true;
    int error = scan_file(mapping);
    if (!error && cleared_count < MOST_FILES)
        cleared[cleared_count++] = (struct file_id){mapping->device, mapping->inode};
    if (!error)
        return true;
    explain(mapping->name, error);
    pass->culprit = mapping->start;
    if (error == -EPERM && pass->may_hook && pp_is_peer(mapping->name))
        pass->peer = strdup(mapping->name);
    return true;
}

static void look_for_a_ring(void)
{
    char ring[64];
    int error = pp_rings_find_foreign(ring, sizeof ring);

    if (error)
        explain("the process's descriptors", error);
    else if (*ring)
        fail("%s could discard memory without libc", ring);
}

/* False if the pass must be repeated. */
static bool survey_once(struct pass *pass, bool look_for_rings)
{
    struct pp_arrivals batch;

    pp_arrivals_begin_batch(&batch);
    if (!batch.any && !look_for_rings && !verdict_may_pass && !pp_rings_found_one_has_gone())
        return true;
    const bool had_failed = *verdict;
    if (batch.lost_track)
        cleared_count = 0;
    *verdict = '\0';
    verdict_may_pass = false;
    int error = pp_mappings_each_named(line, sizeof line, judge, pass);
    if (error)
        explain("the process's memory", error);
    if (!*verdict && (look_for_rings || had_failed || batch.may_have_new_rings))
        look_for_a_ring();
    /* The cause may have acted already, and may be gone or hooked before anybody reads the verdict.
     */
    if (*verdict && !had_failed)
        pp_arrivals_note_suspect();
    pp_arrivals_end_batch(&batch);
    pp_arrivals_await_unmap(pass->culprit);
    return !pass->peer && (!pass->culprit || pp_pages_are_mapped((void *)pass->culprit, 1));
}

static void survey(void)
{
    bool may_hook = true;

    for (int passes = 0; passes < MOST_PASSES; passes++) {
        struct pass pass = {.may_hook = may_hook};

        pthread_mutex_lock(&lock);
        bool is_done = survey_once(&pass, passes || !is_running);
        pthread_mutex_unlock(&lock);
        if (is_done)
            return;
        may_hook = !pass.peer || pp_peer_hook(pass.peer);
        free(pass.peer);
    }
}

/* The component. */

static const char *check(void)
{
    static char copy[sizeof verdict]; /* under the monitors' lock */

    pthread_mutex_lock(&lock);
    memcpy(copy, verdict, sizeof copy);
    pthread_mutex_unlock(&lock);
    return *copy ? copy : NULL;
}

/* It starts even if nothing is proven now, since the cause may go away. */
static int start(const struct pinpool_host *host, struct pinpool_monitor_sink *sink)
{
    (void)host;
    pp_arrivals_set_sink(sink);
    is_running = true;
    sink->review(sink);
    return 0;
}

static void stop(void)
{
    is_running = false;
    pp_arrivals_set_sink(NULL);
}

static void reset_in_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        cleared_count = 0;
    pthread_mutex_init(&lock, NULL);
    is_running = false;
}

__attribute__((constructor)) static void set_up(void)
{
    pp_fork_on_child(reset_in_child);
}

const struct pinpool_monitor_component pinpool_monitor_scan_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 40,
             .framework = "monitor",
             .name = "scan",
             .summary = "Shows that no loaded file and no io_uring can pass the hooks"},
    .start = start,
    .stop = stop,
    .check = check,
    .prepare = survey,
    .serves = "hooks",
};
