/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kernel's own reports of unmapping and discarding, however they were asked for. Ranges are
 * registered in write-protect mode and nothing is ever protected, so events come and faults do not.
 */
#include "mca/monitor/userfaultfd/headroom.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/objects.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/pages.h"
#include "opal/util/thread.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <pinpool/component_monitor.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef UFFD_FEATURE_WP_ASYNC
#define UFFD_FEATURE_WP_ASYNC (1 << 15) /* from Linux 6.7: any kind of memory can be watched */
#endif

#define EVENTS (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP)

/* Unregistering walks the page tables. Beyond this length, waiting for the event is cheaper. */
#define LONGEST_UNWATCH ((uintptr_t)1 << 20)

/* Set before the reader starts. It closes events_fd itself: an unmap of watched memory with no
   reader would never return, and ending a thread can unmap. */
static int events_fd;
static int stop_fd;
static struct pinpool_monitor_sink *sink;
static pthread_t reader;
static atomic_bool descriptor_closed;
static atomic_bool self_test_passed; /* a fact about the kernel, so it is never reset */

static int watch_any(uintptr_t start, uintptr_t end)
{
    struct uffdio_register request = {{start, end - start}, UFFDIO_REGISTER_MODE_WP, 0};

    return (int)PP_RAW(ioctl, events_fd, UFFDIO_REGISTER, &request);
}

static int watch(uintptr_t start, uintptr_t end)
{
    int error = pp_headroom_take() ? watch_any(start, end) : -ENOMEM;

    /* The second is for a shared mapping of a file that was opened read-only. */
    return error == -EINVAL || error == -EPERM ? -EOPNOTSUPP : error;
}

static void unwatch_any(uintptr_t start, uintptr_t end)
{
    PP_RAW(ioctl, events_fd, UFFDIO_UNREGISTER, &((struct uffdio_range){start, end - start}));
}

static void unwatch(uintptr_t start, uintptr_t end)
{
    if (end - start <= LONGEST_UNWATCH)
        unwatch_any(start, end);
}

/* The kernel refuses this with EAGAIN from before a watched address is freed until the event has
   been read, and only then looks at the arguments. That order is self-tested. */
static long ask(void)
{
    return PP_RAW(ioctl, events_fd, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){0});
}

static int is_quiet(void)
{
    return ask() == -EINVAL;
}

static const char *check(void)
{
    return descriptor_closed ? "the program closed its descriptor" : NULL;
}

static void post(const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_UNMAP) {
        sink->post(event->arg.remove.start, event->arg.remove.end, PINPOOL_CHANGE_REPLACE);
    } else if (event->event == UFFD_EVENT_REMOVE) {
        sink->post(event->arg.remove.start, event->arg.remove.end, PINPOOL_CHANGE_DISCARD);
    } else if (event->event == UFFD_EVENT_REMAP && event->arg.remap.len) {
        sink->post(event->arg.remap.from, event->arg.remap.from + event->arg.remap.len,
                   PINPOOL_CHANGE_REPLACE);
    }
}

static void read_events(void)
{
    struct uffd_msg events[16] = {0};

    if (!self_test_passed)
        self_test_passed = ask() == -EAGAIN;
    sink->hold(sink);
    long length = PP_RAW(read, events_fd, events, sizeof events);
    for (long i = 0; i < length / (long)sizeof *events; i++)
        post(&events[i]);
    sink->resume(sink);
}

/* On Linux 6.1, unregistering also works on another descriptor's range, so ownership is
   taken first. */
static bool unwatch_mapping(const struct pp_mapping *mapping, void *unused)
{
    (void)unused;
    if (watch_any(mapping->start, mapping->end) == 0)
        unwatch_any(mapping->start, mapping->end);
    return true;
}

/* A child made without fork handlers has a copy of the descriptor. That would keep the watches in
   place, with nobody to read their events. */
static void close_events(void)
{
    siginfo_t child;

    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0) {
        pp_mappings_each(unwatch_mapping, NULL);
        while (ask() == -EAGAIN)
            read_events();
    }
    pp_fork_close_fd(events_fd);
}

static void *run_reader(void *unused)
{
    struct pollfd fds[] = {{events_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}};

    pp_thread_name_self("pinpool-uffd");
    while (!fds[1].revents && !(fds[0].revents & POLLNVAL)) {
        if (poll(fds, PP_COUNT_OF(fds), -1) > 0 && fds[0].revents == POLLIN)
            read_events();
    }
    if ((fds[0].revents | fds[1].revents) & POLLNVAL) {
        descriptor_closed = true;
        sink->doubt(sink);
    }
    /* Its number may be the program's by now. */
    if (fds[0].revents & POLLNVAL)
        pp_fork_disown_fd(events_fd);
    else
        close_events();
    return unused;
}

static void stop(void)
{
    eventfd_write(stop_fd, 1);
    pthread_join(reader, NULL);
    pp_fork_close_fd(stop_fd);
}

static int open_events(const struct pinpool_host *host)
{
    /* Both flags are recent; without the first, most systems allow this to root only. */
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);

    if (fd < 0 && errno == EINVAL)
        fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
    fd = pp_fork_own_fd(fd);
    if (fd < 0)
        return host->fail(fd, "the system call userfaultfd failed: %s%s", strerror(-fd),
                          fd == -EPERM ? " (a container's seccomp filter, probably)" : "");
    if (ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, EVENTS | UFFD_FEATURE_WP_ASYNC, 0}) &&
        ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, EVENTS, 0})) {
        pp_fork_close_fd(fd);
        return host->fail(-EOPNOTSUPP, "this kernel's userfaultfd does not report unmapping");
    }
    events_fd = fd;
    return 0;
}

/* The reader passes the test if it finds the kernel unquiet while it holds this event unread. */
static int self_test(const struct pinpool_host *host)
{
    char *page = pp_pages_map(pp_page_size);
    int error = page ? watch_any((uintptr_t)page, (uintptr_t)page + pp_page_size) : -ENOMEM;

    pp_pages_unmap(page, pp_page_size);
    if (error)
        return host->fail(error, "this kernel cannot watch memory in write-protect mode: %s",
                          strerror(-error));
    if (!self_test_passed || !is_quiet()) {
        self_test_passed = false;
        return host->fail(-EOPNOTSUPP, "its self-test failed: an unmap was not reported in time");
    }
    return 0;
}

static int start_reader(const struct pinpool_host *host)
{
    stop_fd = pp_fork_own_fd(eventfd(0, EFD_CLOEXEC));
    if (stop_fd < 0)
        return host->fail(stop_fd, "cannot make an eventfd: %s", strerror(-stop_fd));
    int error = pp_thread_start(&reader, run_reader, NULL);
    if (error)
        pp_fork_close_fd(stop_fd);
    return error;
}

static int start(const struct pinpool_host *host, struct pinpool_monitor_sink *given_sink)
{
    if (pp_runs_under_valgrind())
        return host->fail(-ENOTSUP,
                          "the program runs under valgrind, which runs one thread at a time");
    int error = open_events(host);
    if (error)
        return error;
    sink = given_sink;
    descriptor_closed = false;
    pp_headroom_reset();
    error = start_reader(host);
    if (error) {
        pp_fork_close_fd(events_fd);
        return error;
    }
    error = self_test_passed ? 0 : self_test(host);
    if (error)
        stop();
    return error;
}

const struct pinpool_monitor_component pinpool_monitor_userfaultfd_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 40,
             .framework = "monitor",
             .name = "userfaultfd",
             .summary = "The kernel reports releases, also those that bypass libc"},
    .start = start,
    .stop = stop,
    .watch = watch,
    .unwatch = unwatch,
    .is_quiet = is_quiet,
    .check = check,
};
