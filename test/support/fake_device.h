/* SPDX-License-Identifier: BSD-3-Clause */
/* A device that pins nothing: it counts, and fails when told to. */
#ifndef PP_TEST_SUPPORT_FAKE_DEVICE_H
#define PP_TEST_SUPPORT_FAKE_DEVICE_H

#include <pinpool.h>
#include <stdatomic.h>

struct fake_handle {
    void *base;
    size_t length;
    unsigned rights;
    uint64_t serial; /* from 1, in order of registration; 0 once deregistered */
};

struct fake_device {
    struct pinpool_device device;

    /* The test sets these. */
    _Atomic uint64_t capacity;    /* registrations beyond it get -ENOMEM; 0 for no limit */
    _Atomic int register_error;   /* returned by every registration */
    _Atomic int deregister_error; /* likewise */
    void (*on_call)(struct fake_device *fake); /* runs first in both callbacks */

    _Atomic uint64_t live;
    _Atomic uint64_t live_bytes;
    _Atomic uint64_t registered;
    _Atomic uint64_t misuses; /* a handle that was not zeroed, or not deregistered as registered */
    _Atomic(void *) last_deregistered;
};

void fake_device_init(struct fake_device *fake, const char *name);

#endif
