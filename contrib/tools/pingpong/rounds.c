/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Both sides write their message before the clock starts, and verify the other's after it stops.
 * The responder's READY tells that it has done both.
 */
#include "contrib/tools/pingpong/rounds.h"

#include "contrib/tools/pingpong/clock.h"
#include "contrib/tools/pingpong/failure.h"
#include "contrib/tools/pingpong/transfer.h"
#include "opal/util/compiler.h"

/* How long one size in one mode goes on if --iterations does not say. */
#define MEASUREMENT_NS UINT64_C(50000000)

struct round {
    struct link *link;
    const struct batch *batch;
    struct buffer_pair *pair;
    struct tally *tally;
};

static int send_message(const struct round *round)
{
    return transfer(round->link, SEND, round->pair->outgoing, round->batch->size,
                    (enum mode)round->batch->mode, round->tally);
}

static int receive_message(const struct round *round)
{
    return transfer(round->link, RECEIVE, round->pair->incoming, round->batch->size,
                    (enum mode)round->batch->mode, round->tally);
}

static int ping(const struct round *round, uint64_t *nanoseconds)
{
    char ready;
    int error = channel_read(&round->link->channel, &ready, 1);

    if (error)
        return error;
    if (ready != READY)
        return FAIL(-EPROTO, "the peer is out of step: it sent more than it was asked for");
    uint64_t start = now_ns();
    error = send_message(round);
    if (!error)
        error = receive_message(round);
    *nanoseconds += now_ns() - start;
    return error;
}

static int pong(const struct round *round)
{
    int error = channel_write(&round->link->channel, &(char){READY}, 1);

    if (!error)
        error = receive_message(round);
    return error ? error : send_message(round);
}

static void add_pool_events(struct tally *tally, pinpool_t *pool, const struct pinpool_stats *since)
{
    struct pinpool_stats now = pool_stats(pool);

    tally->hits += now.hits - since->hits;
    tally->misses += now.misses - since->misses;
    tally->evictions += now.evictions - since->evictions;
    tally->invalidations += now.invalidations - since->invalidations;
}

static int play(struct link *link, enum role role, const struct batch *batch,
                struct buffers *buffers, struct measurement *result)
{
    struct tally *tally = &result->tally;
    int error = buffers_provide(buffers, batch->buffers, batch->size, batch->churn);

    if (!error && batch->mode == MODE_COPIED && !link->bounce)
        error = link_open_bounce_buffer(link);
    else if (batch->mode != MODE_COPIED)
        link_close_bounce_buffer(link); /* its room is for a stream's own */
    if (error)
        return error;
    struct pinpool_stats before = pool_stats(link->endpoint->pool);
    for (uint64_t i = 0; i < batch->rounds; i++) {
        uint64_t number = batch->first_round + i;
        uint64_t messages = batch->seed + 2 * number;
        struct round round = {link, batch, &buffers->pairs[number % batch->buffers], tally};

        if (batch->churn && buffers_churn(buffers, round.pair, &tally->reused_addresses) != 0)
            return -ENOMEM;
        pattern_write(round.pair->outgoing, batch->size, messages + role);
        error = role == INITIATOR ? ping(&round, &result->nanoseconds) : pong(&round);
        if (error)
            return error;
        tally->wrong_bytes +=
            pattern_count_wrong(round.pair->incoming, batch->size, messages + !role);
        tally->verified_bytes += batch->size;
        result->rounds++;
    }
    add_pool_events(tally, link->endpoint->pool, &before);
    return 0;
}

static int send_batch(struct link *link, struct batch batch)
{
    encode(&batch, sizeof batch);
    return channel_write(&link->channel, &batch, sizeof batch);
}

int say_goodbye(struct link *link)
{
    return send_batch(link, (struct batch){.rounds = 0});
}

int initiate(struct initiator *initiator, uint64_t size, enum mode mode, uint64_t rounds,
             struct measurement *result)
{
    struct link *link = initiator->link;
    struct tally peer;
    struct batch batch = {
        .rounds = rounds,
        .first_round = initiator->next_round,
        .seed = initiator->seed,
        .size = size,
        .buffers = initiator->options->buffers,
        .mode = mode,
        .churn = initiator->options->churn,
    };
    int error = send_batch(link, batch);

    initiator->next_round += rounds;
    if (!error)
        error = play(link, INITIATOR, &batch, &initiator->buffers, result);
    if (!error)
        error = channel_read(&link->channel, &peer, sizeof peer);
    if (!error)
        error = decode_tally(&peer, &batch);
    if (!error)
        tally_add(&result->tally, &peer);
    return error;
}

/* Each batch aims at the time that is left, but at most quadruples what has been done. */
static int initiate_for_a_while(struct initiator *initiator, uint64_t size, enum mode mode,
                                uint64_t least_rounds, struct measurement *result)
{
    uint64_t start = now_ns();

    for (uint64_t rounds = least_rounds; rounds;) {
        int error = initiate(initiator, size, mode, rounds, result);
        if (error)
            return error;
        uint64_t spent = PP_MAX(now_ns() - start, 1);
        uint64_t left = MEASUREMENT_NS - PP_MIN(spent, MEASUREMENT_NS);
        rounds = PP_MIN(result->rounds * left / spent, 3 * result->rounds);
    }
    return 0;
}

int measure(struct initiator *initiator, uint64_t size, enum mode mode, struct measurement *result)
{
    uint64_t iterations = initiator->options->iterations;
    /* Only a cache tells one buffer from another. */
    uint64_t cycle = mode == MODE_CACHED ? initiator->options->buffers : 1;
    struct measurement warm_up = {0};
    int error =
        initiate(initiator, size, mode, iterations ? PP_MIN(cycle, iterations) : cycle, &warm_up);

    *result = (struct measurement){.tally.verified_bytes = warm_up.tally.verified_bytes,
                                   .tally.wrong_bytes = warm_up.tally.wrong_bytes};
    if (error)
        return error;
    return iterations ? initiate(initiator, size, mode, iterations, result)
                      : initiate_for_a_while(initiator, size, mode, cycle, result);
}

static int receive_batch(struct link *link, const struct options *options, struct batch *batch)
{
    bool trusted = options->action == RUN_HERE;

    if (trusted)
        channel_wait(&link->channel);
    int error = channel_read(&link->channel, batch, sizeof *batch);
    return error ? error : decode_batch(batch, trusted ? UINT64_MAX : options->max_memory);
}

int respond(struct link *link, const struct options *options, struct tally *total)
{
    struct buffers buffers = {0};
    struct batch batch;
    int error;

    while ((error = receive_batch(link, options, &batch)) == 0 && batch.rounds) {
        struct measurement result = {0};
        error = play(link, RESPONDER, &batch, &buffers, &result);
        tally_add(total, &result.tally);
        encode(&result.tally, sizeof result.tally);
        if (!error)
            error = channel_write(&link->channel, &result.tally, sizeof result.tally);
        if (error)
            break;
    }
    buffers_free(&buffers);
    return error;
}
