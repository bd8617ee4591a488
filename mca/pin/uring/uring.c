/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins as io_uring fixed buffers. A registration's handle is its slot, as an int. */
#include "mca/pin/uring/uring.h"

#include "mca/pin/base/pin.h"
#include "mca/pin/uring/issuer.h"
#include "mca/pin/uring/refund.h"
#include "mca/pin/uring/ring.h"
#include "mca/pin/uring/slots.h"
#include "opal/sys/rings.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FEATURE_OF_LINUX_6_14 (1U << 16) /* IORING_FEAT_RW_ATTR */
#define MAX_ENTRIES 32768U               /* the kernel's limit */

struct uring {
    struct io_uring *ring; /* the caller's, or own_ring */
    struct io_uring own_ring;
    bool table_is_on_loan; /* ours, on the caller's ring */
    struct pp_issuer issuer;
    struct pp_slots slots;
    struct pp_refunds refunds;
};

static bool owns_ring(const struct uring *uring)
{
    return uring->ring == &uring->own_ring;
}

static bool has_issuer(const struct uring *uring)
{
    return uring->issuer.ring;
}

static int is_issuer(void *context)
{
    return pp_issuer_is_caller(&((struct uring *)context)->issuer);
}

static int ring_fd(const struct uring *uring)
{
    if (has_issuer(uring) && uring->ring->ring_fd < 0)
        return pp_ring_registered_fd(uring->ring);
    return pp_ring_fd(uring->ring, owns_ring(uring));
}

static int explain_refusal(struct uring *uring, int error)
{
    switch (error) {
    case -EFAULT:
        return pp_fail(error, "io_uring pins only memory that is mapped and writable, and no "
                              "shared mapping of a disk file");
    case -EOPNOTSUPP:
        return pp_fail(error, "this kernel's io_uring pins no memory that a file backs, such as "
                              "initialised static data");
    case -EINVAL:
        return pp_fail(error, "this kernel's io_uring pins no range that spans different kinds of "
                              "memory");
    case -EBADF:
        return pp_fail(error, "the program closed the descriptor of the pool's io_uring");
    case -ENOMEM:
        uring->refunds.refused = true;
        return error;
    default:
        return pp_pin_failure("io_uring_register", -error);
    }
}

static int register_mem(void *context, void *base, size_t length,
                        __attribute__((unused)) unsigned flags, void *handle)
{
    struct uring *uring = context;
    int slot = pp_slots_take(&uring->slots);

    if (slot < 0)
        return slot;
    int fd = ring_fd(uring);
    int error = fd < 0 ? -EBADF : pp_ring_set_slot(fd, slot, base, length);
    if (error) {
        pp_slots_give_back(&uring->slots, slot);
        return explain_refusal(uring, error);
    }
    *(int *)handle = slot;
    return 0;
}

static int deregister_mem(void *context, __attribute__((unused)) void *base,
                          __attribute__((unused)) size_t length, void *handle)
{
    struct uring *uring = context;
    int slot = *(int *)handle;
    int fd = ring_fd(uring);

    /* Without its descriptor the ring is of no more use, and its pins end when the pool closes. */
    if (fd < 0)
        return 0;
    int error = pp_ring_set_slot(fd, slot, NULL, 0);
    if (error)
        return error;
    pp_slots_give_back(&uring->slots, slot);
    return pp_refunds_expect(&uring->refunds);
}

static int settle(void *context)
{
    struct uring *uring = context;

    return pp_refunds_settle(&uring->refunds);
}

/* Before Linux 6.13, removing a table waits for the pending I/O on fixed buffers and files. An
   issuer would wait for itself, so its ring keeps the empty table. */
static void remove_issuers_table(struct uring *uring)
{
    if ((uring->ring->features & FEATURE_OF_LINUX_6_14) && is_issuer(uring))
        pp_ring_register(ring_fd(uring), IORING_UNREGISTER_BUFFERS, NULL, 0);
}

static void close_device(void *context)
{
    struct uring *uring = context;

    /* A helper that waits for the I/O would keep the ring open, and so the I/O pending. */
    if (owns_ring(uring) && uring->refunds.helper_runs)
        pp_ring_cancel_all(ring_fd(uring));
    pp_refunds_finish(&uring->refunds, uring->table_is_on_loan && !has_issuer(uring));
    if (uring->table_is_on_loan && has_issuer(uring))
        remove_issuers_table(uring);
    if (owns_ring(uring))
        pp_ring_close(uring->ring);
    free(uring);
}

static int open_own_ring(struct io_uring *ring, unsigned entries)
{
    int error = pp_ring_open(ring, entries);

    if (error == -EPERM || error == -ENOSYS)
        return pp_fail(error, "io_uring is missing from this kernel, switched off by "
                              "kernel.io_uring_disabled, or refused by a seccomp filter");
    if (error == -EINVAL)
        return pp_fail(-EOPNOTSUPP, "io_uring has no empty buffer slots before Linux 5.13");
    if (error == -ENOMEM)
        return pp_fail(error, "cannot create an io_uring, probably because this kernel charges it "
                              "to the user's RLIMIT_MEMLOCK, which is used up; run pinpool-doctor");
    return error ? pp_fail(error, "cannot create an io_uring: %s", strerror(-error)) : 0;
}

static int explain_table_error(int error, const char *verb)
{
    if (error == -EEXIST)
        return pp_fail(error, "the ring has IORING_SETUP_SINGLE_ISSUER and belongs to another "
                              "thread; open the pool on that thread");
    return pp_fail(error, "cannot %s the buffer table: %s", verb, strerror(-error));
}

static int create_table(struct uring *uring)
{
    int error = pp_ring_create_table(ring_fd(uring), uring->slots.count);

    if (error == -EBUSY)
        return pp_fail(error, "the ring already has a buffer table; pinpool_uring_open_slots "
                              "shares one");
    if (error == -EINVAL)
        return pp_fail(-EOPNOTSUPP, "io_uring has no empty buffer slots before Linux 5.13");
    if (error)
        return explain_table_error(error, "create");
    uring->table_is_on_loan = !owns_ring(uring);
    return 0;
}

static int describe(struct uring *uring, struct pinpool_device *device)
{
    unsigned last = uring->slots.first + uring->slots.count - 1;
    uint64_t max_length = 0;
    int error = pp_ring_probe_slot(ring_fd(uring), last, &max_length);

    if (error == -ENXIO || error == -EINVAL)
        return pp_fail(-EINVAL, "the ring has no buffer table with a slot %u", last);
    if (error)
        return explain_table_error(error, "use");
    *device = (struct pinpool_device){
        .struct_size = sizeof *device,
        .name = "uring",
        .context = uring,
        .handle_size = sizeof(int),
        .register_mem = register_mem,
        .deregister_mem = deregister_mem,
        .max_pool_registrations = uring->slots.count,
        .max_length = max_length,
        .memlock = PINPOOL_MEMLOCK_PER_USER,
        .settle = settle,
        .close = close_device,
        .has_no_keys = 1,
        .is_own_thread = has_issuer(uring) ? is_issuer : NULL,
    };
    return 0;
}

struct layout {
    struct io_uring *ring; /* NULL for one of our own */
    unsigned entries;      /* of that one */
    bool has_table;
    unsigned first_slot;
    unsigned slot_count;
};

static int open_device(const struct layout *layout, struct pinpool_device *device)
{
    struct uring *uring = calloc(1, sizeof *uring);

    if (!uring)
        return pp_fail(-ENOMEM, "out of memory");
    int error = layout->ring ? 0 : open_own_ring(&uring->own_ring, layout->entries);
    if (error) {
        free(uring);
        return error;
    }
    uring->ring = layout->ring ? layout->ring : &uring->own_ring;
    uring->slots.first = layout->first_slot;
    uring->slots.count = layout->slot_count;
    pp_issuer_init(&uring->issuer, uring->ring);
    pp_refunds_init(&uring->refunds, uring->ring, owns_ring(uring), !has_issuer(uring));

    error = layout->has_table ? 0 : create_table(uring);
    if (!error)
        error = describe(uring, device);
    if (error)
        close_device(uring);
    return error;
}

static int read_count(const struct pinpool_host *host, const char *name, unsigned most,
                      unsigned *count)
{
    uint64_t value = host->number(host, name);

    if (value < 1 || value > most)
        return pp_fail(-EINVAL, "%s is %s, but must be from 1 to %u", name, host->text(host, name),
                       most);
    *count = (unsigned)value;
    return 0;
}

static int open_component(const struct pinpool_host *host, struct pinpool_device *device)
{
    struct layout layout = {0};
    int error = read_count(host, "pin_uring_slots", PP_URING_MAX_SLOTS, &layout.slot_count);

    if (!error)
        error = read_count(host, "pin_uring_entries", MAX_ENTRIES, &layout.entries);
    return error ? error : open_device(&layout, device);
}

static const struct pinpool_param component_params[] = {
    {"pin_uring_slots", PINPOOL_PARAM_COUNT, "16384",
     "The slots in the buffer table of a pool's own ring, one for each registration", NULL},
    {"pin_uring_entries", PINPOOL_PARAM_COUNT, "32",
     "The entries in the submission queue of a pool's own ring", NULL},
    {0},
};

const struct pinpool_pin_component pinpool_pin_uring_component = {
    .base = {PINPOOL_COMPONENT_ABI, 20, "pin", "uring", "Fixed buffers of an io_uring",
             component_params},
    .open = open_component,
};

static int open_on_callers_ring(const struct layout *layout, struct pinpool_device *device)
{
    if (!layout->ring)
        return pp_fail(-EINVAL, "no ring was given");
    pp_rings_note_foreign(layout->ring->flags);
    return open_device(layout, device);
}

int pp_uring_device_on(struct io_uring *ring, struct pinpool_device *device)
{
    const struct layout layout = {.ring = ring, .slot_count = PP_URING_MAX_SLOTS};

    return open_on_callers_ring(&layout, device);
}

int pp_uring_device_on_slots(struct io_uring *ring, unsigned first, unsigned count,
                             struct pinpool_device *device)
{
    const struct layout layout = {
        .ring = ring, .has_table = true, .first_slot = first, .slot_count = count};

    if (count == 0 || (uint64_t)first + count > PP_URING_MAX_SLOTS)
        return pp_fail(-EINVAL,
                       "%u slots from slot %u: a pool needs at least one, and a table has "
                       "at most %u",
                       count, first, PP_URING_MAX_SLOTS);
    return open_on_callers_ring(&layout, device);
}

struct io_uring *pp_uring_ring_of(const struct pinpool_device *device)
{
    return device->register_mem == register_mem ? ((struct uring *)device->context)->ring : NULL;
}
