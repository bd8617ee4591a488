/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which programs use memory with MPI. An MPI call that fails ends the job. */
#include "contrib/openmpi/pingpong/pingpong.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        give_up("out of memory");
    return memory;
}

/* No two messages of a run, and no two places in one, hold the same word. */
static uint64_t word_at(uint64_t message, size_t place)
{
    return ((message + 1) << 32 | place) * 0x9e3779b97f4a7c15U;
}

static void fill(uint64_t *buffer, size_t size, uint64_t message)
{
    for (size_t i = 0; i < size / sizeof *buffer; i++)
        buffer[i] = word_at(message, i);
}

static uint64_t count_wrong(const uint64_t *buffer, size_t size, uint64_t message)
{
    uint64_t wrong = 0;

    for (size_t i = 0; i < size / sizeof *buffer; i++)
        wrong += buffer[i] != word_at(message, i);
    return wrong;
}

/* One message each way through buffer, of which the first `checked` bytes are verified. */
static uint64_t round_trip(const struct job *job, uint64_t *buffer, size_t checked, size_t round,
                           int tag)
{
    int words = (int)(job->size / sizeof *buffer), peer = !job->side;
    uint64_t wrong = 0;

    for (int sender = 0; sender < 2; sender++) {
        uint64_t message = ((uint64_t)tag * job->iterations + round) * 2 + (uint64_t)sender;

        if (sender == job->side) {
            fill(buffer, checked, message);
            MPI_Send(buffer, words, MPI_UINT64_T, peer, tag, job->pair);
        } else {
            MPI_Recv(buffer, words, MPI_UINT64_T, peer, tag, job->pair, MPI_STATUS_IGNORE);
            wrong += count_wrong(buffer, checked, message);
        }
    }
    return wrong;
}

/* Buffers share no page, so that each needs a registration of its own. */
static size_t stride_of(const struct job *job)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (job->size + page - 1) / page * page;
}

static uint64_t cycle(const struct job *job, char *buffers, size_t rounds, int tag)
{
    size_t stride = stride_of(job);
    uint64_t wrong = 0;

    for (size_t round = 0; round < rounds; round++)
        wrong += round_trip(job, (void *)(buffers + round % job->buffers * stride), job->size,
                            round, tag);
    return wrong;
}

static uint64_t cycle_over_mapping(const struct job *job, int tag)
{
    char *buffers = map(job->buffers * stride_of(job));
    uint64_t wrong = cycle(job, buffers, job->iterations, tag);

    munmap(buffers, job->buffers * stride_of(job));
    return wrong;
}

static uint64_t cycle_over_new_mappings(const struct job *job, int tag)
{
    uint64_t wrong = 0;

    for (size_t round = 0; round < job->iterations; round++) {
        void *buffer = map(job->size);
        wrong += round_trip(job, buffer, job->size, round, tag);
        munmap(buffer, job->size);
    }
    return wrong;
}

static struct outcome send_and_receive(const struct job *job)
{
    return (struct outcome){.wrong_words = cycle_over_mapping(job, 0)};
}

static struct outcome churn(const struct job *job)
{
    return (struct outcome){.wrong_words = cycle_over_new_mappings(job, 0)};
}

static struct outcome allocate_and_free(const struct job *job)
{
    struct outcome outcome = {0};

    for (size_t round = 0; round < job->iterations; round++) {
        void *buffer;

        MPI_Alloc_mem((MPI_Aint)job->size, MPI_INFO_NULL, &buffer);
        outcome.wrong_words += round_trip(job, buffer, job->size, round, 0);
        MPI_Free_mem(buffer);
    }
    return outcome;
}

/* Each side puts a message in the other's window, and gets it back. */
static struct outcome put_and_get(const struct job *job)
{
    uint64_t *exposed = map(job->size), *out = map(job->size), *back = map(job->size);
    int words = (int)(job->size / sizeof *out), peer = !job->side;
    struct outcome outcome = {0};
    MPI_Win window;

    MPI_Win_create(exposed, (MPI_Aint)job->size, 1, MPI_INFO_NULL, job->pair, &window);
    for (uint64_t round = 0; round < job->iterations; round++) {
        uint64_t mine = 2 * round + (uint64_t)job->side, theirs = 2 * round + (uint64_t)peer;

        fill(out, job->size, mine);
        MPI_Win_fence(0, window);
        MPI_Put(out, words, MPI_UINT64_T, peer, 0, words, MPI_UINT64_T, window);
        MPI_Win_fence(0, window);
        MPI_Get(back, words, MPI_UINT64_T, peer, 0, words, MPI_UINT64_T, window);
        MPI_Win_fence(0, window);
        outcome.wrong_words +=
            count_wrong(exposed, job->size, theirs) + count_wrong(back, job->size, mine);
    }
    MPI_Win_free(&window);
    munmap(exposed, job->size);
    munmap(out, job->size);
    munmap(back, job->size);
    return outcome;
}

struct worker {
    pthread_t thread;
    struct job job;
    int tag;
    uint64_t wrong_words;
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    worker->wrong_words = worker->tag % 2 ? cycle_over_new_mappings(&worker->job, worker->tag)
                                          : cycle_over_mapping(&worker->job, worker->tag);
    return NULL;
}

static struct outcome from_threads(const struct job *job)
{
    struct worker *workers = map(job->threads * sizeof *workers);
    struct outcome outcome = {0};

    for (size_t i = 0; i < job->threads; i++) {
        workers[i] = (struct worker){.job = *job, .tag = (int)i};
        if (i == 0)
            workers[i].job.buffers = 1; /* so that one thread hits while the others evict */
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            give_up("cannot start a thread");
    }
    for (size_t i = 0; i < job->threads; i++) {
        pthread_join(workers[i].thread, NULL);
        outcome.wrong_words += workers[i].wrong_words;
    }
    munmap(workers, job->threads * sizeof *workers);
    return outcome;
}

static int by_value(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* The median, since a rank that loses its core once would swamp a mean. */
static struct outcome timed(const struct job *job)
{
    size_t stride = stride_of(job);
    char *buffers = map(job->buffers * stride);
    double *times = map(job->iterations * sizeof *times);
    struct outcome outcome = {.wrong_words = cycle(job, buffers, job->buffers, 0)};

    for (size_t round = 0; round < job->iterations; round++) {
        void *buffer = buffers + round % job->buffers * stride;
        double start = MPI_Wtime();

        outcome.wrong_words += round_trip(job, buffer, sizeof(uint64_t), round, 0);
        times[round] = MPI_Wtime() - start;
    }
    qsort(times, job->iterations, sizeof *times, by_value);
    outcome.round_trip_seconds = times[job->iterations / 2];
    munmap(times, job->iterations * sizeof *times);
    munmap(buffers, job->buffers * stride);
    return outcome;
}

const struct pattern patterns[] = {
    {"sendrecv", "send and receive, cycling over the buffers", send_and_receive},
    {"onesided", "put into a window and get back", put_and_get},
    {"churn", "send and receive, mapping and unmapping the buffer each time", churn},
    {"allocmem", "send and receive, with MPI_Alloc_mem and MPI_Free_mem each time",
     allocate_and_free},
    {"threads", "sendrecv and churn at once, under MPI_THREAD_MULTIPLE", from_threads},
    {"time", "use each buffer once, then time sendrecv, checking one word of each message", timed},
    {0},
};
