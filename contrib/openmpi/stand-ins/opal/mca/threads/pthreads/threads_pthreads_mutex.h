/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Open MPI 5.0's installed headers include a file of this name, but it is not installed. This one
 * is searched last, and says just enough for them to compile. The functions do not exist: the
 * plug-in takes none of Open MPI's locks. It checks the size of a mutex when it is loaded.
 */
#ifndef PP_CONTRIB_OPENMPI_STAND_INS_MUTEX_H
#define PP_CONTRIB_OPENMPI_STAND_INS_MUTEX_H

#include <opal/class/opal_object.h>
#include <pthread.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;

int opal_thread_internal_mutex_trylock(opal_thread_internal_mutex_t *mutex);
void opal_thread_internal_mutex_lock(opal_thread_internal_mutex_t *mutex);
void opal_thread_internal_mutex_unlock(opal_thread_internal_mutex_t *mutex);

#endif
