/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tripwire tells whether a range has kept its pages since the wire was set.
 *
 * A registration that one thread makes for another to collect later may be stale by then. Its entry
 * cannot always tell, since invalidations find only listed entries: not one that was never cached,
 * nor one that was flushed or replaced. So the maker sets a wire before it asks for the
 * registration, and the collector tests the wire.
 */
#ifndef PP_MCA_RCACHE_TRIPWIRE_H
#define PP_MCA_RCACHE_TRIPWIRE_H

#include "mca/rcache/rcache.h"
#include "opal/util/interval_tree.h"

/* It starts zeroed. */
struct pp_tripwire {
    struct pp_interval range; /* under the mutex */
    atomic_bool is_set;       /* it is in the engine's tree; written under the mutex */
    uint64_t forks;           /* from pp_fork_before_pin() */
};

/* These two take the mutex. A wire that is set already is moved. */
void pp_tripwire_set(struct pp_tripwire *wire, struct pp_cache *cache,
                     const struct pp_request *request);
void pp_tripwire_remove(struct pp_tripwire *wire);

/* Given the registration that was made after the wire was set. It takes no lock, but makes a system
   call for shared memory. The answer covers the releases of which the cache knows, so ask
   pp_monitor_has_caught_up() first. */
bool pp_tripwire_is_intact(const struct pp_tripwire *wire, const pinpool_reg_t *lease);

#endif
