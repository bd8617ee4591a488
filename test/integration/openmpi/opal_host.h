/* SPDX-License-Identifier: BSD-3-Clause */
/* As much of Open MPI as it takes to load the plug-in and be a transport, without MPI_Init. */
#ifndef PP_TEST_INTEGRATION_OPENMPI_OPAL_HOST_H
#define PP_TEST_INTEGRATION_OPENMPI_OPAL_HOST_H

#include <opal_config.h>

#include <opal/constants.h>
#include <opal/mca/mpool/base/base.h>
#include <opal/mca/rcache/base/base.h>
#include <pinpool.h>

#include "test/support/testing.h"

/* The fixtures of the group. */
int host_start(void **state);
int host_stop(void **state);

/* Opens the mpool framework with this value of the parameter "mpool". */
void host_select(const char *selection);
/* Destroys the caches that are left, closes the framework, and forgets host_set(). */
int host_deselect(void **state);
/* A test that starts with a pool selected, once for each pool. */
int host_select_from_state(void **state);
#define FOR_POOL(test, pool) \
    { \
        pool ": " #test, test, host_select_from_state, host_deselect, pool \
    }
#define FOR_EACH_POOL(test) FOR_POOL(test, "rdma"), FOR_POOL(test, "grdma")

/* Sets a parameter for the caches created from now on. */
void host_set(const char *name, const char *value);
/* Asks for a cache as the ofi transport does. */
mca_rcache_base_module_t *host_create_cache(mca_rcache_base_resources_t *resources);
/* A performance variable of the selected pool. */
uint64_t host_counter(const char *name);

/* What was written to stderr between the two calls. Valid until the next capture. */
void capture_stderr(void);
const char *captured_stderr(void);

/* The text is one refusal that names this, and one warning of a hang. */
void assert_one_refusal(const char *said, const char *naming);

void *map_touched(size_t size);

#endif
