/* SPDX-License-Identifier: BSD-3-Clause */
/* No exported call leads to these types, yet outside components depend on their layout. */
#include <pinpool/component_kind.h>
#include <pinpool/component_monitor.h>
#include <pinpool/component_mpool.h>

struct pinpool_pin_component pin;
struct pinpool_monitor_component monitor;
struct pinpool_mpool_component mpool;
struct pinpool_kind_component kind;
enum pinpool_memlock memlock;
