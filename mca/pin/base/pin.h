/* SPDX-License-Identifier: BSD-3-Clause */
/* What the built-in ways to pin have in common. */
#ifndef PP_MCA_PIN_BASE_PIN_H
#define PP_MCA_PIN_BASE_PIN_H

#include <pinpool/component.h>

typedef int (*pp_pin_register_fn)(void *context, void *base, size_t length, unsigned flags,
                                  void *handle);

/* Turns the errno of a failed pin into the result of register_mem. Every way of saying "out of
   resources" becomes one that the pool evicts for; anything else is explained. */
int pp_pin_failure(const char *call, int error);

/* Opens a pool that takes the device over: if that fails, the device is closed. */
int pp_pin_open_pool(const struct pinpool_device *device, const char *const *params,
                     pinpool_t **pool);

/* The context of the pool's device, if that pins with register_mem; else NULL. */
void *pp_pin_context(const pinpool_t *pool, pp_pin_register_fn register_mem);

#endif
