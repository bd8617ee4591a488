/* SPDX-License-Identifier: BSD-3-Clause */
/* The service thread: it unpins what died and answers other processes while the program is busy
   or asleep. The caller makes these calls one at a time, but for pp_service_wake(). */
#ifndef PP_MCA_MPOOL_BASE_SERVICE_H
#define PP_MCA_MPOOL_BASE_SERVICE_H

struct pp_doorbell;

/* Doorbells can be added between these two, which spares the thread a first malloc and with it an
   arena of its own. pp_service_destroy() undoes both. */
int pp_service_create(void);
int pp_service_run(void);
void pp_service_destroy(void);

/* Has pp_rcache_do_chores() called soon. Safe under a leaf lock and in a signal handler. */
void pp_service_wake(void);

int pp_service_add_doorbell(int fd, void (*answer)(void *context), void *context,
                            struct pp_doorbell **doorbell);
/* When this returns, answer is not running and will not be called again. */
void pp_service_remove_doorbell(struct pp_doorbell *doorbell);

#endif
