/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * 64 processes work on one ledger while they are killed and replaced at random. The oracle is the
 * device, which knows nothing of the ledger: it adds up what the living have registered.
 */
#include "test/integration/grdma/scene.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROCESSES 64
#define KILLS 200
#define BUFFERS 8
#define MOST_HELD 2
#define MOST_PAGES 32
/* The device's limits, and what is left of them besides the reserve. */
#define ALL_PAGES 512
#define ALL_OBJECTS 64
#define TOTAL_PAGES 448
#define TOTAL_OBJECTS 56

struct place {
    uint64_t pages;
    uint64_t objects;
    _Atomic bool doomed; /* its share may be handed on at any moment */
    _Atomic uint64_t requests;
};

static struct oracle {
    pthread_mutex_t lock; /* robust */
    struct place places[PROCESSES];
    uint64_t peak_pages;
    uint64_t peak_objects;
    _Atomic uint64_t granted;
    _Atomic bool finish;
} * oracle;

static size_t page_size;

static void lock_oracle(void)
{
    if (pthread_mutex_lock(&oracle->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&oracle->lock);
}

static int count_in(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    struct place *own = context;
    uint64_t pages = 0, objects = 0;

    (void)base, (void)flags, (void)handle;
    lock_oracle();
    own->pages += length / page_size;
    own->objects++;
    for (const struct place *place = oracle->places; place < oracle->places + PROCESSES; place++) {
        pages += place->doomed ? 0 : place->pages;
        objects += place->doomed ? 0 : place->objects;
    }
    oracle->peak_pages = pages > oracle->peak_pages ? pages : oracle->peak_pages;
    oracle->peak_objects = objects > oracle->peak_objects ? objects : oracle->peak_objects;
    pthread_mutex_unlock(&oracle->lock);
    return 0;
}

static int count_out(void *context, void *base, size_t length, void *handle)
{
    struct place *own = context;

    (void)base, (void)handle;
    lock_oracle();
    own->pages -= length / page_size;
    own->objects--;
    pthread_mutex_unlock(&oracle->lock);
    return 0;
}

static pinpool_t *open_pool(struct place *place)
{
    const struct pinpool_device device = {.struct_size = sizeof device,
                                          .name = "counted",
                                          .context = place,
                                          .register_mem = count_in,
                                          .deregister_mem = count_out,
                                          .max_bytes = ALL_PAGES * page_size,
                                          .max_registrations = ALL_OBJECTS};
    pinpool_t *pool;

    return pinpool_open(&device,
                        PARAMS(scene.directory_param, SCENE_LONG_DEADLINE, "monitor=manual",
                               "mpool_base_local_size=64"),
                        &pool)
               ? NULL
               : pool;
}

static char *map_pages(size_t pages)
{
    return mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                0);
}

/* Mostly small requests, so that the count binds at times and the bytes at others. */
static void request(pinpool_t *pool, char *memory, pinpool_reg_t **held, unsigned *seed)
{
    char *buffer = memory + (size_t)rand_r(seed) % BUFFERS * MOST_PAGES * page_size;
    size_t pages = 1 + (size_t)rand_r(seed) % (rand_r(seed) % 2 ? 4 : MOST_PAGES);

    child_require(!*held || pinpool_deregister(*held) == 0);
    *held = NULL;
    if (rand_r(seed) % 2)
        return;
    int error = pinpool_register(pool, buffer, pages * page_size, 0, held);
    child_require(!error || error == -EAGAIN);
    oracle->granted += !error;
}

static _Noreturn void work(struct place *place, unsigned seed)
{
    char *memory = map_pages((size_t)BUFFERS * MOST_PAGES);

    while (!oracle->finish) {
        pinpool_t *pool = open_pool(place);
        pinpool_reg_t *held[MOST_HELD] = {0};
        child_require(pool);
        for (int left = rand_r(&seed) % 40; left && !oracle->finish; left--) {
            request(pool, memory, &held[left % MOST_HELD], &seed);
            place->requests++;
            usleep((unsigned)rand_r(&seed) % 40000);
        }
        child_require(pinpool_close_force(pool) == 0 && scene.warnings == 0);
    }
    _exit(0);
}

static pid_t start_worker(struct place *place, unsigned seed)
{
    lock_oracle();
    *place = (struct place){0};
    pthread_mutex_unlock(&oracle->lock);
    pid_t worker = scene_fork();
    if (!worker)
        work(place, seed);
    return worker;
}

static void make_oracle(void)
{
    pthread_mutexattr_t kind;

    page_size = (size_t)sysconf(_SC_PAGESIZE);
    oracle = mmap(NULL, sizeof *oracle, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(oracle, MAP_FAILED);
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&oracle->lock, &kind);
}

/* Nothing that the dead had is lost, and their files go with the last member. */
static void assert_everything_came_back(void)
{
    const size_t lendable = TOTAL_PAGES - (PROCESSES - 1) * (TOTAL_PAGES / PROCESSES) / 4 - 1;
    pinpool_t *pool = open_pool(&oracle->places[0]);
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(pool, map_pages(lendable), lendable * page_size, 0, &reg));
    assert_ok(pinpool_close_force(pool));
}

TEST(killing_at_random_never_passes_the_total_and_never_hangs)
{
    pid_t workers[PROCESSES];
    unsigned seed = (unsigned)getpid();

    make_oracle();
    for (int i = 0; i < PROCESSES; i++)
        workers[i] = start_worker(&oracle->places[i], (unsigned)rand_r(&seed));
    for (uint64_t kills = 0; kills < KILLS; kills++) {
        int i = rand_r(&seed) % PROCESSES;
        assert_eventually(oracle->granted > 10 * kills);
        oracle->places[i].doomed = true;
        scene_kill(workers[i]);
        workers[i] = start_worker(&oracle->places[i], (unsigned)rand_r(&seed));
    }
    for (int i = 0; i < PROCESSES; i++)
        oracle->places[i].requests = 0;
    for (int i = 0; i < PROCESSES; i++)
        assert_eventually(oracle->places[i].requests);
    oracle->finish = true;
    for (int i = 0; i < PROCESSES; i++)
        assert_int_equal(scene_wait(workers[i]), 0);
    print_message("%d kills, %u grants; peaks of %u pages and %u registrations\n", KILLS,
                  (unsigned)oracle->granted, (unsigned)oracle->peak_pages,
                  (unsigned)oracle->peak_objects);
    assert_in_range(oracle->peak_pages, TOTAL_PAGES * 3 / 4, TOTAL_PAGES);
    assert_in_range(oracle->peak_objects, TOTAL_OBJECTS * 3 / 4, TOTAL_OBJECTS);
    assert_everything_came_back();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(killing_at_random_never_passes_the_total_and_never_hangs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
