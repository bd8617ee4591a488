/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/bench/scale/scale.h"

#include <stdio.h>
#include <stdlib.h>

#define REPEAT_NS 1e8

static struct table *table;
static double row_start;

void give_up(const char *why)
{
    (void)fprintf(stderr, "scale: %s\n", why);
    exit(EXIT_FAILURE);
}

void must(int result)
{
    if (result != 0)
        give_up(pinpool_last_error());
}

void rows_write_to(struct table *result)
{
    table = result;
}

void row_begin(const char *name)
{
    if (table->count == MOST_ROWS)
        give_up("a table has too many rows");
    table->rows[table->count].name = name;
    row_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static double row_time(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - row_start;
}

/* A hold between two rows counts for the second, so that none is lost. */
void row_end_with_time(double ns)
{
    struct row *row = &table->rows[table->count++];

    row->ns = ns;
    row->longest_hold_ns = mutex_take_longest_hold();
}

void row_end(size_t calls)
{
    row_end_with_time(row_time() / (double)calls);
}

void row_repeat(const char *name, void (*call)(size_t turn))
{
    size_t turn = 0;

    row_begin(name);
    for (size_t calls = 1; row_time() < REPEAT_NS; calls *= 2) {
        while (turn < calls)
            call(turn++);
    }
    row_end(turn);
}
