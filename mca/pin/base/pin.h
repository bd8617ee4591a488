/* SPDX-License-Identifier: BSD-3-Clause */
/* What the built-in ways to pin have in common. */
#ifndef PP_MCA_PIN_BASE_PIN_H
#define PP_MCA_PIN_BASE_PIN_H

#include <pinpool/component.h>
#include <stdbool.h>

/* Turns the errno of a failed pin into the result of register_mem. Every way of saying "out of
   resources" becomes one that the pool evicts for; anything else is explained. */
int pp_pin_failure(const char *call, int error);

#endif
