/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two members work on a real ledger while its header and its segment are overwritten. The input is
 * a list of steps. Whatever they write, nothing crashes or hangs, no member passes its own total,
 * and nothing is left behind.
 */
#include "test/fuzz/fuzz.h"

#include "contrib/tools/common/ledgers.h"
#include "mca/mpool/grdma/member.h"
#include "mca/mpool/grdma/segment.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <fcntl.h>
#include <unistd.h>

#define TOTAL 1600
#define RESERVE 200
#define SLOTS 6 /* two real members, and four that the input makes up */
#define MOST_STEPS 64

extern const struct pinpool_mpool_component pinpool_mpool_grdma_component;
static const struct pinpool_mpool_component *const grdma = &pinpool_mpool_grdma_component;

enum step {
    SCRIBBLE,
    INVENT_MEMBER,
    REWRITE_HEADER,
    CHARGE,
    SHED,
    ASK,
    PRESS,
    ANSWER,
    VISIT,
    STEPS
};

struct input {
    const uint8_t *data;
    size_t size;
};

struct player {
    struct pp_member *share;
    struct pinpool_amount pinned;
};

static char directory[32];

/* Zeros once the input has run out. */
static uint64_t take(struct input *input, size_t size)
{
    size_t available = PP_MIN(size, input->size);
    uint64_t value = 0;

    for (size_t i = 0; i < available; i++)
        value |= (uint64_t)input->data[i] << (8 * i);
    input->data += available;
    input->size -= available;
    return value;
}

/* Small, unlimited or anything at all. */
static uint64_t take_quantity(struct input *input)
{
    uint64_t kind = take(input, 1) % 3;

    return kind == 2 ? PINPOOL_UNLIMITED : take(input, kind ? 8 : 2);
}

static struct pinpool_amount take_amount(struct input *input)
{
    uint64_t bytes = take_quantity(input);

    return (struct pinpool_amount){bytes, take_quantity(input)};
}

static const char *directory_param(const struct pinpool_host *host, const char *param)
{
    (void)host, (void)param;
    return directory;
}

static uint64_t no_deadline(const struct pinpool_host *host, const char *param)
{
    (void)host, (void)param;
    return 0;
}

static void ignore_message(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

static void shed(void *owner, struct pinpool_amount wanted)
{
    struct player *player = owner;
    struct pinpool_amount given = {PP_MIN(wanted.bytes, player->pinned.bytes),
                                   PP_MIN(wanted.objects, player->pinned.objects)};

    grdma->credit(player->share, given);
    player->pinned.bytes -= given.bytes;
    player->pinned.objects -= given.objects;
}

static void join(struct player *player)
{
    static const struct pinpool_host host = {directory_param, no_deadline, pp_fail, pp_log};
    const struct pinpool_share_terms terms = {
        .device_name = "fuzz",
        .total = {TOTAL, TOTAL},
        .reserve = {RESERVE, RESERVE},
        .process_limit = {PINPOOL_UNLIMITED, PINPOOL_UNLIMITED},
        .local_size = 4,
        .shed = shed,
        .owner = player};
    void *share;

    FUZZ_REQUIRE(grdma->join(&host, &terms, &share) == 0);
    *player = (struct player){.share = share};
}

static void charge(struct player *player, struct input *input)
{
    enum pinpool_draw draw = take(input, 1) % 2 ? PINPOOL_DRAW_RESERVE : PINPOOL_DRAW_ORDINARY;
    struct pinpool_amount amount = take_amount(input);

    if (grdma->charge(player->share, amount, draw))
        return;
    FUZZ_REQUIRE(amount.bytes <= TOTAL + RESERVE - player->pinned.bytes);
    FUZZ_REQUIRE(amount.objects <= TOTAL + RESERVE - player->pinned.objects);
    player->pinned.bytes += amount.bytes;
    player->pinned.objects += amount.objects;
}

static void scribble(struct pp_segment *segment, struct input *input)
{
    size_t word = take(input, 2) % (offsetof(struct pp_segment, slots[SLOTS]) / sizeof(uint64_t));
    uint64_t value = take_quantity(input);

    memcpy((char *)segment + word * sizeof value, &value, sizeof value);
}

/* With a valid checksum, which a fuzzer would never find by itself. */
static void invent_member(struct pp_segment *segment, struct input *input)
{
    unsigned slot = 2 + (unsigned)take(input, 1) % (SLOTS - 2);
    struct pp_member_record record = {.job.local_size = take_quantity(input)};

    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++) {
        for (unsigned level = 0; level < PP_LEDGER_LEVELS; level++) {
            struct pp_bound *bound = &record.job.bounds[unit][level];
            bound->cgroup = take(input, 1);
            bound->limit = take_quantity(input);
            bound->reserve = take_quantity(input);
        }
        record.process_limit[unit] = take_quantity(input);
    }
    pp_segment_fill_slot(segment, slot, &record);
}

/* The checksum is left stale, so the header never comes to name somebody else's segment. */
static void rewrite_header(const struct pp_ledger *ledger, struct input *input)
{
    off_t offset = (off_t)(take(input, 2) % (sizeof(struct pp_ledger_header) + 8));
    uint64_t value = take(input, 8);

    if (value)
        FUZZ_REQUIRE(pwrite(ledger->folder.header_fd, &value, sizeof value, offset) > 0);
    else
        FUZZ_REQUIRE(ftruncate(ledger->folder.header_fd, offset) == 0);
}

static void check_survey(void *context, const struct pp_surveyed_ledger *ledger)
{
    (void)context;
    for (size_t i = 0; i < ledger->member_count; i++)
        FUZZ_REQUIRE(memchr(ledger->members[i].command, 0, sizeof ledger->members[i].command));
}

static void visit(void)
{
    struct player visitor;

    FUZZ_REQUIRE(pp_grdma_survey(directory, check_survey, NULL) == 0);
    join(&visitor);
    grdma->leave(visitor.share);
}

static void take_step(struct player *players, struct input *input)
{
    uint64_t choice = take(input, 1);
    struct player *player = &players[choice / STEPS % 2];
    uint64_t deadline = 0;

    switch (choice % STEPS) {
    case SCRIBBLE:
        scribble(player->share->ledger.segment, input);
        break;
    case INVENT_MEMBER:
        invent_member(player->share->ledger.segment, input);
        break;
    case REWRITE_HEADER:
        rewrite_header(&player->share->ledger, input);
        break;
    case CHARGE:
        charge(player, input);
        break;
    case SHED:
        shed(player, take_amount(input));
        break;
    case ASK:
        grdma->ask(player->share, take_amount(input), choice / STEPS / 2 % 3, &deadline);
        break;
    case PRESS:
        grdma->note_pressure(player->share, take_amount(input));
        break;
    case ANSWER:
        grdma->answer(player->share);
        break;
    default:
        visit();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct player players[2];

    (void)snprintf(directory, sizeof directory, "/dev/shm/grdma-fuzz-XXXXXX");
    FUZZ_REQUIRE(mkdtemp(directory));
    pinpool_set_log_handler(ignore_message, NULL);
    join(&players[0]);
    join(&players[1]);
    FUZZ_REQUIRE(players[0].share->ledger.segment && players[1].share->ledger.segment);
    /* Keeps the invented members alive for the first player. */
    pp_folder_lock(&players[1].share->ledger.folder, F_WRLCK, PP_LEDGER_FIRST_SLOT_BYTE + 2,
                   SLOTS - 2);
    for (int step = 0; input.size && step < MOST_STEPS; step++)
        take_step(players, &input);
    grdma->leave(players[0].share);
    grdma->leave(players[1].share);
    FUZZ_REQUIRE(rmdir(directory) == 0);
    return 0;
}
