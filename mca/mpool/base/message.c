/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/base/message.h"

#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/objects.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/thread.h"

#include <string.h>

/* Copying. */

bool pp_memory_is_private(const struct pp_pool *pool, const char *start, size_t length)
{
    uintptr_t first = pp_page_floor((uintptr_t)start);
    uintptr_t end = pp_page_ceiling((uintptr_t)start + length);

    if (!pp_monitor_has_caught_up())
        pp_monitor_wait_for_gate();
    if (pp_monitor_is_watched(pool->monitors, first, end))
        return true;
    PP_NO_CANCELLATION;
    return !pp_monitor_why_not(pool->monitors) &&
           pp_monitor_watch(pool->monitors, first, end, false) == PP_WATCHED;
}

static void copy_directly(char *theirs, char *ours, size_t length, bool to_theirs)
{
    if (to_theirs)
        memcpy(theirs, ours, length);
    else
        memcpy(ours, theirs, length);
}

/* Between the caller's memory and ours, without a fault even if a file is truncated meanwhile. */
static bool copy_by_kernel(char *theirs, char *ours, size_t length, bool to_theirs)
{
    if (!pp_runs_under_valgrind()) {
        const struct iovec local = {theirs, length};
        const struct iovec remote = {ours, length};
        long self = PP_RAW(gettid, 0); /* the process's id fails once the main thread has ended */
        long copied = to_theirs ? PP_RAW(process_vm_readv, self, &local, 1, &remote, 1)
                                : PP_RAW(process_vm_writev, self, &local, 1, &remote, 1);

        if (copied >= 0 || copied == -EFAULT)
            return copied == (long)length;
    }
    /* A sandbox forbids those calls, the kernel lacks them, or Valgrind would report each byte that
     * is not set. */
    PP_NO_CANCELLATION;
    size_t head = pp_offset_in_page(theirs);
    if (!pp_pages_are_accessible(theirs - head, head + length, to_theirs))
        return false;
    copy_directly(theirs, ours, length, to_theirs);
    return true;
}

static int fail_for_address(const struct pp_message *message, const char *start, size_t length)
{
    return pp_fail(-EFAULT,
                   "cannot stream %zu bytes at %p: the range is not all mapped and %s, or goes "
                   "beyond the end of its file",
                   length, start, pp_message_is_incoming(message) ? "writable" : "readable");
}

int pp_message_copy(const struct pp_message *message, struct pp_position position, char *buffer,
                    size_t length, struct pp_costs *costs)
{
    uint64_t started = costs ? pp_now_ns() : 0;

    for (size_t done = 0; done < length;) {
        char *theirs = pp_position_address(position);
        size_t part = PP_MIN(length - done, pp_rest_of_range(position));

        /* The program may have unmapped it since the open. */
        if (position.range->memory == PP_MEMORY_PRIVATE &&
            pp_memory_is_private(message->pool, theirs, part))
            copy_directly(theirs, buffer + done, part, pp_message_is_incoming(message));
        else if (!copy_by_kernel(theirs, buffer + done, part, pp_message_is_incoming(message)))
            return fail_for_address(message, theirs, part);
        pp_position_advance(&position, part);
        done += part;
    }
    if (costs && length)
        pp_costs_note(costs, PP_COPY, length, pp_now_ns() - started);
    return 0;
}

/* Finding out what the memory is. */

static bool is_foreign(const struct pp_message *message, const char *start, size_t length)
{
    if (message->flags & PINPOOL_FOREIGN_MEMORY)
        return true;
    PP_NO_CANCELLATION;
    struct pp_claim claim = {.memory = {.struct_size = sizeof claim.memory,
                                        .start = (uintptr_t)start,
                                        .length = length,
                                        .flags = message->flags & PINPOOL_ALL_RIGHTS,
                                        .descriptor = -1}};

    return pp_kinds_classify(&message->pool->kinds, &claim) == 1 &&
           (claim.memory.traits & PINPOOL_MEMORY_FOREIGN);
}

/* Neighbours on a GPU may be different allocations, which one registration cannot span. */
static bool can_extend(const struct pp_message *message, const struct pp_message_range *range,
                       const struct iovec *next)
{
    return (uintptr_t)range->start + range->length == (uintptr_t)next->iov_base &&
           !is_foreign(message, range->start, 1) && !is_foreign(message, next->iov_base, 1);
}

int pp_message_take_ranges(struct pp_message *message, const struct iovec *iov, size_t count)
{
    struct pp_message_range *end = message->ranges;

    for (size_t i = 0; i < count; i++) {
        struct pp_request unused;

        if (!iov[i].iov_len)
            continue;
        if (pp_pool_make_request(iov[i].iov_base, iov[i].iov_len, 0, &unused) != 0)
            return pp_fail(-EINVAL, "iov[%zu] of the stream: %s", i, pinpool_last_error());
        if (__builtin_add_overflow(message->length, iov[i].iov_len, &message->length))
            return pp_fail(-EINVAL, "the lengths of a stream add up to more than 64 bits hold");
        if (end > message->ranges && can_extend(message, end - 1, &iov[i]))
            end[-1].length += iov[i].iov_len;
        else
            *end++ = (struct pp_message_range){.start = iov[i].iov_base, .length = iov[i].iov_len};
    }
    *end = (struct pp_message_range){0};
    return 0;
}

static bool can_copy_byte(const struct pp_message *message, char *theirs)
{
    char ours;

    return copy_by_kernel(theirs, &ours, 1, false) &&
           (!pp_message_is_incoming(message) || copy_by_kernel(theirs, &ours, 1, true));
}

static bool is_mapped_but_unreadable(const struct pp_message_range *range)
{
    size_t head = pp_offset_in_page(range->start);
    char ours;

    return !copy_by_kernel(range->start, &ours, 1, false) &&
           pp_pages_are_mapped(range->start - head, head + range->length);
}

/* For a range that is not known to be private. */
static int examine(const struct pp_message *message, struct pp_message_range *range)
{
    PP_NO_CANCELLATION;

    if (is_foreign(message, range->start, range->length)) {
        range->memory = PP_MEMORY_FOREIGN;
        return 0;
    }
    if (can_copy_byte(message, range->start)) {
        range->memory = PP_MEMORY_OTHER;
        if (pp_offset_in_page(range->start) + range->length <= pp_page_size ||
            can_copy_byte(message, range->start + range->length - 1))
            return 0;
    } else if (message->pool->device.memlock != PINPOOL_MEMLOCK_NONE &&
               is_mapped_but_unreadable(range)) {
        /* A bad address, or a GPU's that nobody named. A device that pins can tell which. */
        range->memory = PP_MEMORY_UNCOPYABLE;
        return 0;
    }
    return fail_for_address(message, range->start, range->length);
}

int pp_message_examine(struct pp_message *message)
{
    for (struct pp_message_range *range = message->ranges; range->length; range++) {
        if (!(message->flags & PINPOOL_FOREIGN_MEMORY) &&
            pp_memory_is_private(message->pool, range->start, range->length))
            continue;
        int error = examine(message, range);
        if (error)
            return error;
    }
    return 0;
}

/* A pin of a private mapping of a file, or of read-only memory, may make the kernel copy each page
   and keep the copy. A pin of a file on a disk is refused, or dirties the file. */
bool pp_is_harmless_to_pin(struct pp_position position, size_t length)
{
    uintptr_t start = (uintptr_t)pp_position_address(position);
    struct pp_mapping mapping;

    if (position.range->memory == PP_MEMORY_PRIVATE)
        return true;
    if (!pp_mapping_describe(pp_page_floor(start), &mapping) || mapping.end < start + length)
        return false;
    if (mapping.backing <= PP_BACKING_PROGRAM)
        return mapping.writable;
    return mapping.shared && (mapping.is_only_memory || mapping.backing == PP_BACKING_DEVICE);
}
