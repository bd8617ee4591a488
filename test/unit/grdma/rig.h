/* SPDX-License-Identifier: BSD-3-Clause */
/* The component without the cache above it. Locks belong to open files, not to processes, so one
   process can be many members. Amounts are plain numbers of bytes. */
#ifndef PP_TEST_UNIT_GRDMA_RIG_H
#define PP_TEST_UNIT_GRDMA_RIG_H

#include "mca/mpool/grdma/member.h"
#include "test/integration/grdma/scene.h"

/* Waiting this long runs into the runner's time limit. */
#define RIG_FOR_EVER_MS 3600000
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)

extern const struct pinpool_mpool_component pinpool_mpool_grdma_component;
#define grdma pinpool_mpool_grdma_component

struct seat {
    struct pp_member *share;
    pthread_mutex_t lock; /* stands for the library's */
    struct pinpool_amount held;
    struct pinpool_amount idle;
    pthread_t service;
    _Atomic bool serving;
};

/* What the next join is given as its parameters. */
extern struct rig_params {
    const char *directory;
    uint64_t deadline_ms;
} rig_params;

int rig_set_up(void **state);
/* Makes those that are still there leave. */
int rig_tear_down(void **state);

/* With no reserve, and no limit on objects or on the process. */
struct pinpool_share_terms job_terms(uint64_t total, uint64_t local_size);
struct pinpool_amount bytes(uint64_t count);

/* The member answers nobody, as if it were stopped, until seat_serve() or seat_answer(). */
struct seat *seat_join(struct pinpool_share_terms terms);
void seat_leave(struct seat *seat);
void seat_serve(struct seat *seat);
/* Answers if the bell is ringing, and says whether it was. */
bool seat_answer(struct seat *seat);

unsigned seat_charge(struct seat *seat, struct pinpool_amount amount, enum pinpool_draw draw);
void seat_credit(struct seat *seat, struct pinpool_amount amount);
/* An ordinary charge. */
bool seat_takes(struct seat *seat, uint64_t count);
/* Charges and asks in turn, as the cache does. */
bool seat_gets(struct seat *seat, struct pinpool_amount amount);
/* All that it holds becomes idle. */
void seat_release_all(struct seat *seat);
uint64_t seat_pinned(struct seat *seat);
/* The most that an ordinary charge could add now. */
uint64_t seat_room(struct seat *seat);

#endif
