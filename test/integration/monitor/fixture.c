/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/monitor/fixture.h"

#include <stdio.h>
#include <sys/wait.h>

static const struct setting settings[] = {
    {"default", {NULL}, true},
    {"hooks", {"monitor=hooks"}, true},
    {"none", {"monitor=none"}, false},
};
#define SETTINGS (sizeof settings / sizeof *settings)

const struct setting *setting = settings;
struct oracle *oracle;

const char *const *params_with(const char *extra)
{
    static const char *params[3];

    params[0] = extra;
    params[1] = setting->params[0];
    return params;
}

bool caches(void)
{
    return setting->caches;
}

int scaled(int count)
{
    return getenv("PINPOOL_TEST_GUEST") ? count / 10 : count;
}

char *map_private(size_t length)
{
    char *buffer = mmap(fresh_place(), length, READ_WRITE, ANONYMOUS, -1, 0);

    assert_ptr_not_equal(buffer, MAP_FAILED);
    return buffer;
}

void assert_sends(char *buffer, bool cached)
{
    assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    uint64_t hits = stats_of(oracle_pool(oracle)).hits;
    assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    assert_int_equal(stats_of(oracle_pool(oracle)).hits - hits, cached);
}

const char *why_not(const char *monitor)
{
    struct pinpool_monitor_info info = {.struct_size = sizeof info};

    for (size_t i = 0; pinpool_get_monitor(oracle_pool(oracle), i, &info) == 0; i++) {
        if (strcmp(info.name, monitor) == 0)
            return info.reason;
    }
    return "it is unknown";
}

static bool (*crew_step)(void);

static void *run_member(void *argument)
{
    struct crew *crew = argument;

    do
        crew->failures += !crew_step();
    while (!crew->stop);
    return NULL;
}

void crew_start(struct crew *crew, int count, bool (*step)(void))
{
    *crew = (struct crew){.count = count};
    crew_step = step;
    for (int i = 0; i < count; i++)
        assert_int_equal(pthread_create(&crew->threads[i], NULL, run_member, crew), 0);
}

void crew_stop(struct crew *crew)
{
    crew->stop = true;
    for (int i = 0; i < crew->count; i++)
        pthread_join(crew->threads[i], NULL);
    assert_int_equal(crew->failures, 0);
}

void assert_in_child(bool (*run)(void))
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        alarm(120);
        _exit(!run());
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int open_oracle(void **state)
{
    (void)state;
    /* Shared memory is then never cached, which shows when the monitors took it for private. */
    return oracle_open(params_with("kind=none"), &oracle);
}

int close_oracle(void **state)
{
    (void)state;
    route = VIA_LIBC;
    close_route();
    int error = oracle ? oracle_close(oracle) : 0;
    oracle = NULL;
    return error;
}

TEST(has_what_it_needs)
{
    skip_for_lack_of("io_uring and the hooks");
}

int run_under_each_setting(const struct CMUnitTest *tests, size_t count)
{
    const struct CMUnitTest lacking[] = {cmocka_unit_test(has_what_it_needs)};
    bool works = open_oracle(NULL) == 0 && !why_not("hooks");
    int failures = close_oracle(NULL) != 0;

    if (!works)
        return cmocka_run_group_tests(lacking, NULL, NULL);
    for (setting = settings; setting < settings + SETTINGS; setting++)
        failures += _cmocka_run_group_tests(setting->name, tests, count, NULL, NULL);
    return failures != 0;
}
