/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/unit/grdma/rig.h"

#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <poll.h>

struct rig_params rig_params;
static struct seat seats[PP_LEDGER_SLOTS + 1];

int rig_set_up(void **state)
{
    rig_params = (struct rig_params){scene.directory, RIG_FOR_EVER_MS};
    return scene_set_up(state);
}

int rig_tear_down(void **state)
{
    for (size_t i = 0; i < PP_COUNT_OF(seats); i++) {
        if (seats[i].share)
            seat_leave(&seats[i]);
    }
    return scene_tear_down(state);
}

struct pinpool_share_terms job_terms(uint64_t total, uint64_t local_size)
{
    return (struct pinpool_share_terms){.device_name = "rig",
                                        .total = {total, PINPOOL_UNLIMITED},
                                        .process_limit = {PINPOOL_UNLIMITED, PINPOOL_UNLIMITED},
                                        .local_size = local_size};
}

struct pinpool_amount bytes(uint64_t count)
{
    return (struct pinpool_amount){.bytes = count};
}

static const char *directory_param(const struct pinpool_host *host, const char *param)
{
    (void)host, (void)param;
    return rig_params.directory;
}

static uint64_t deadline_param(const struct pinpool_host *host, const char *param)
{
    (void)host, (void)param;
    return rig_params.deadline_ms;
}

static void shed(void *owner, struct pinpool_amount wanted)
{
    struct seat *seat = owner;

    pthread_mutex_lock(&seat->lock);
    struct pinpool_amount given = {PP_MIN(wanted.bytes, seat->idle.bytes),
                                   PP_MIN(wanted.objects, seat->idle.objects)};
    seat->idle.bytes -= given.bytes;
    seat->idle.objects -= given.objects;
    grdma.credit(seat->share, given);
    pthread_mutex_unlock(&seat->lock);
}

struct seat *seat_join(struct pinpool_share_terms terms)
{
    static const struct pinpool_host host = {directory_param, deadline_param, pp_fail, pp_log};
    struct seat *seat = seats;
    void *share;

    while (seat->share)
        seat++;
    *seat = (struct seat){.lock = PTHREAD_MUTEX_INITIALIZER};
    terms.shed = shed;
    terms.owner = seat;
    assert_ok(grdma.join(&host, &terms, &share));
    seat->share = share;
    return seat;
}

void seat_leave(struct seat *seat)
{
    if (atomic_exchange(&seat->serving, false))
        pthread_join(seat->service, NULL);
    grdma.leave(seat->share);
    seat->share = NULL;
}

static bool answer_within(struct seat *seat, int milliseconds)
{
    struct pollfd bell = {.fd = grdma.doorbell(seat->share), .events = POLLIN};
    bool ringing = poll(&bell, 1, milliseconds) == 1;

    if (ringing)
        grdma.answer(seat->share);
    return ringing;
}

bool seat_answer(struct seat *seat)
{
    return answer_within(seat, 0);
}

static void *serve(void *argument)
{
    struct seat *seat = argument;

    while (seat->serving)
        answer_within(seat, 5);
    return NULL;
}

void seat_serve(struct seat *seat)
{
    seat->serving = true;
    assert_int_equal(pthread_create(&seat->service, NULL, serve, seat), 0);
}

unsigned seat_charge(struct seat *seat, struct pinpool_amount amount, enum pinpool_draw draw)
{
    pthread_mutex_lock(&seat->lock);
    unsigned short_of = grdma.charge(seat->share, amount, draw);
    if (!short_of) {
        seat->held.bytes += amount.bytes;
        seat->held.objects += amount.objects;
    }
    pthread_mutex_unlock(&seat->lock);
    return short_of;
}

void seat_credit(struct seat *seat, struct pinpool_amount amount)
{
    pthread_mutex_lock(&seat->lock);
    seat->held.bytes -= amount.bytes;
    seat->held.objects -= amount.objects;
    grdma.credit(seat->share, amount);
    pthread_mutex_unlock(&seat->lock);
}

bool seat_takes(struct seat *seat, uint64_t count)
{
    return !seat_charge(seat, bytes(count), PINPOOL_DRAW_ORDINARY);
}

bool seat_gets(struct seat *seat, struct pinpool_amount amount)
{
    uint64_t deadline = 0;

    while (seat_charge(seat, amount, PINPOOL_DRAW_ORDINARY)) {
        if (grdma.ask(seat->share, amount, PINPOOL_DRAW_ORDINARY, &deadline) != 0)
            return false;
    }
    return true;
}

void seat_release_all(struct seat *seat)
{
    pthread_mutex_lock(&seat->lock);
    seat->idle.bytes += seat->held.bytes;
    seat->idle.objects += seat->held.objects;
    seat->held = (struct pinpool_amount){0};
    pthread_mutex_unlock(&seat->lock);
}

uint64_t seat_pinned(struct seat *seat)
{
    pthread_mutex_lock(&seat->lock);
    uint64_t pinned = seat->held.bytes + seat->idle.bytes;
    pthread_mutex_unlock(&seat->lock);
    return pinned;
}

uint64_t seat_room(struct seat *seat)
{
    uint64_t room = 0;

    for (uint64_t step = UINT64_C(1) << 40; step; step /= 2) {
        if (seat_takes(seat, room + step)) {
            room += step;
            seat_credit(seat, bytes(room));
        }
    }
    return room;
}
