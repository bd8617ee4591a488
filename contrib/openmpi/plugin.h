/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of the Open MPI plug-in share. Each of the two plug-in files has its own copy of
 * this code and its state, and at most one of them is ever open.
 */
#ifndef PP_CONTRIB_OPENMPI_PLUGIN_H
#define PP_CONTRIB_OPENMPI_PLUGIN_H

#include <opal_config.h>

#include <opal/constants.h>
#include <opal/mca/mpool/mpool.h>
#include <opal/mca/rcache/rcache.h>
#include <pinpool.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* component.c: the descriptor that this file exports. Its name is that of the pool it opens. */
extern mca_mpool_base_component_t *const pp_ompi_component;
#define PP_OMPI_NAME (pp_ompi_component->mpool_version.mca_component_name)

/* selection.c: the components that the user has asked for, and those that Open MPI chose. */
bool pp_ompi_selected(void);
/* What the parameter of that framework says of the component. It need not be open yet. */
enum pp_ompi_wish { PP_OMPI_EXCLUDED, PP_OMPI_ALLOWED, PP_OMPI_NAMED };
enum pp_ompi_wish pp_ompi_wish_for(const char *framework, const char *component);
/* After the first, the second gives "pml ucx" or "mtl ofi", say; or "" if no choice was seen. */
void pp_ompi_watch_choice(void);
const char *pp_ompi_end_watching_choice(void);

/* host.c: the Open MPI that loaded us. */
/* False, with the reason, if it is not the one whose headers we were built with. */
bool pp_ompi_host_matches(char *reason, size_t size);
/* One line on stderr that names the host and the rank. */
void pp_ompi_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void pp_ompi_take_over_log(void);

/* params.c */
int pp_ompi_params_register(void);
/* pinpool_open() with what Open MPI knows. fixed and fallbacks are "name=value" strings ending in
   NULL: the first hold whatever the user has set, the second only where nothing is set. */
int pp_ompi_open_pool(const struct pinpool_device *device, const char *const *fixed,
                      const char *const *fallbacks, pinpool_t **pool);
/* pp_caps_find_share() likewise. Both say why if they fail. */
struct pp_caps_share;
int pp_ompi_find_share(struct pp_caps_share *share);

/* other_caches.c: UCX's and libfabric's own. The close says which cache served, if asked to. */
void pp_ompi_other_caches_open(void);
void pp_ompi_other_caches_close(void);

/* beneath.c: the preload of pinpool-run, beneath those two libraries. It says so if it cannot get
   there. caps must stay. */
struct pp_caps;
void pp_ompi_get_beneath(const struct pp_caps_share *share, const struct pp_caps *caps);
void pp_ompi_leave_beneath(void);
/* Has a pool there kept what a library's cache evicted? */
bool pp_ompi_cached_beneath(void);

/* transport.c: a transport's callbacks as a pinpool device. */
struct pp_ompi_transport {
    mca_rcache_base_module_t module; /* first: Open MPI hands this back */
    pinpool_t *pool;
    mca_rcache_base_resources_t resources;
    mca_rcache_base_module_t *gpu_cache; /* the stock one, or NULL */
    pthread_mutex_t callback_lock;
    bool is_beneath;    /* not a transport, but a pool of beneath.c's that is only counted here */
    atomic_bool warned; /* of what a refusal may lead to */
    struct pp_ompi_transport *next; /* under the lock of transports.c */
    struct pp_ompi_transport *next_to_progress;
};

int pp_ompi_transport_open(struct pp_ompi_transport *transport);
bool pp_ompi_is_in_a_callback(void);
/* The transport's callbacks for another cache, which then do not overlap with the pool's calls. */
mca_rcache_base_resources_t pp_ompi_transport_resources(struct pp_ompi_transport *transport);

/* progress.c. Removing one that was not added does nothing. */
int pp_ompi_progress_add(struct pp_ompi_transport *transport);
void pp_ompi_progress_remove(struct pp_ompi_transport *transport);

/* Open MPI's registration flags travel to the callback as device rights. */
#define PP_OMPI_FLAGS_SHIFT 16

/* In either direction: Open MPI has remote read and remote write the other way round. */
static inline unsigned pp_ompi_convert_rights(unsigned rights)
{
    return (rights & (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_ATOMIC)) |
           (rights & PINPOOL_REMOTE_READ ? PINPOOL_REMOTE_WRITE : 0) |
           (rights & PINPOOL_REMOTE_WRITE ? PINPOOL_REMOTE_READ : 0);
}

/* rdma_device.c: if device->name, which is Open MPI's for the cache, stands for an RDMA device,
   fills in that device's names and limits. The names are kept in name. */
#define PP_OMPI_DEVICE_NAME_MAX 80
#define PP_OMPI_UNNAMED_OFI \
    "ofi" /* some releases ask for a cache before they know their device \
           */
void pp_ompi_describe_rdma_device(struct pinpool_device *device,
                                  char name[PP_OMPI_DEVICE_NAME_MAX]);

/* transports.c: those that are open, and the counters of all that there have been. */
void pp_ompi_transports_add(struct pp_ompi_transport *transport);
/* Returns the one that has this pool, or NULL. */
struct pp_ompi_transport *pp_ompi_transports_remove(const pinpool_t *pool);
/* No pool closes while it is being visited. */
void pp_ompi_transports_visit(void (*visit)(pinpool_t *pool, void *context), void *context);
bool pp_ompi_transports_ever_opened(void);
int pp_ompi_counters_register(void);

/* stock.c: Open MPI's own cache, whose name ours takes. NULL if it is not there. */
#define PP_OMPI_STOCK_NAME "grdma"
mca_rcache_base_module_t *pp_ompi_stock_cache_create(mca_rcache_base_resources_t *resources);

/* gpu.c: what Open MPI 5's accelerator framework knows. Under 4.1, both are false. */
bool pp_ompi_has_gpu(void);
bool pp_ompi_is_gpu_memory(const void *address);

/* rcache.c: makes the transports take our cache for the stock one. */
int pp_ompi_rcache_install(void);

/* allocator.c: MPI_Alloc_mem. */
int pp_ompi_allocator_query(const char *hints, int *priority, mca_mpool_base_module_t **module);
void pp_ompi_allocator_close(void);
uint64_t pp_ompi_allocator_served(void);

#endif
