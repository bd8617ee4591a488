/* SPDX-License-Identifier: BSD-3-Clause */
/* The monitor framework. A component tells the library that memory went away. */
#ifndef PINPOOL_COMPONENT_MONITOR_H
#define PINPOOL_COMPONENT_MONITOR_H

#include <pinpool/component.h>

struct pinpool_monitor_component {
    struct pinpool_component base;
};

#endif
