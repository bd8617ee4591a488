/* SPDX-License-Identifier: BSD-3-Clause */
/* Missing from Open MPI 5.0 as threads_pthreads_mutex.h is. */
#ifndef PP_CONTRIB_OPENMPI_STAND_INS_THREADS_H
#define PP_CONTRIB_OPENMPI_STAND_INS_THREADS_H

#include <sched.h>

/* Never called here, but declared static by the file that includes this one. */
static inline void opal_thread_yield(void)
{
    sched_yield();
}

#endif
