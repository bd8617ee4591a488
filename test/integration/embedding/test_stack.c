/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every call fits on the 16 KiB stack of a user-level thread, and leaves room for its caller. Each
 * scenario runs in a fresh process, since first calls go deepest.
 */
#include "test/integration/embedding/program.h"
#include "test/support/fake_device.h"

#include <liburing.h>
#include <pinpool/uring.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct fake_device fake;
static char folder[] = "/tmp/pinpool-stack-XXXXXX";
static char setting[128];
static pinpool_t *pool;
static pinpool_reg_t *reg;

static void open_fake(const char *param)
{
    fake_device_init(&fake, "stack");
    require(pinpool_open(&fake.device, PARAMS(param), &pool) == 0);
}

static void open_and_close_each_device(void)
{
    static struct io_uring ring;

    require(pinpool_open(NULL, NULL, &pool) == 0 && pinpool_close(pool) == 0);
    require(pinpool_open(NULL, PARAMS("pin=mlock", "mpi_leave_pinned=true", "mpool=rdma"), &pool) ==
            0);
    require(pinpool_close(pool) == 0 && io_uring_queue_init(1, &ring, 0) == 0);
    require(pinpool_uring_open(&ring, NULL, &pool) == 0 && pinpool_close(pool) == 0);
}

static void fail_to_open(void)
{
    require(pinpool_open(NULL, PARAMS("pin=urin"), &pool) != 0);
    require(pinpool_open(NULL, PARAMS("mpool_base_reserve"), &pool) != 0);
    require(pinpool_open(NULL, PARAMS("mpool_base_reserve=much"), &pool) != 0);
    require(pinpool_open(NULL, PARAMS("pin=uring", "pin_uring_slots=0"), &pool) != 0);
}

static void read_a_bad_parameter_file(void)
{
    (void)snprintf(setting, sizeof setting, "param_files=%s/bad.conf", folder);
    require(pinpool_open(NULL, PARAMS(setting), &pool) == -EINVAL);
    require(strstr(pinpool_last_error(), "bad.conf:2"));
}

static void load_a_bad_component(void)
{
    (void)snprintf(setting, sizeof setting, "component_path=%s", folder);
    open_fake(setting);
    require(program_warnings("bad is refused") == 1 && pinpool_close(pool) == 0);
}

static void warn_on_stderr(void)
{
    pinpool_set_log_handler(NULL, NULL);
    require(pinpool_open(NULL,
                         PARAMS("pin=uring", "mpool_grdma_directory=/nowhere",
                                "mpool_grdma_print_stats=1", "misspelt=1",
                                "mpool_base_max_registered=1m"),
                         &pool) == 0);
    require(pinpool_close(pool) == 0);
}

static void register_and_release(void)
{
    char *memory = program_map(4 * MIB);

    require(pinpool_open(NULL, PARAMS("pin=uring", "mpool_base_max_registered=2m"), &pool) == 0);
    for (size_t i = 0; i < 4; i++)
        require(program_touch(pool, memory + i * MIB, MIB) == 0);
    require(pinpool_find(pool, memory + 3 * MIB, 1, 0, &reg) == 0 && pinpool_deregister(reg) == 0);
    require(pinpool_evict(pool) == 0 && pinpool_reclaim(pool, MIB, 1) == 0);
    require(program_touch(pool, memory, MIB) == 0 && pinpool_flush(pool, NULL, SIZE_MAX) == 0);
    require(program_touch(pool, memory, MIB) == 0);
    pinpool_notify_release(memory, KIB);
    require(munmap(memory, 4 * MIB) == 0 && pinpool_close(pool) == 0);
}

static void fail_to_register(void)
{
    char *memory = program_map(4 * MIB);

    open_fake("mpool_base_max_registered=2m");
    require(program_touch(pool, memory, 4 * MIB) == -E2BIG);
    require(pinpool_register(pool, memory, MIB, 0, &reg) == 0);
    require(program_touch(pool, memory + MIB, MIB) == -EAGAIN);
    require(pinpool_reclaim(pool, MIB, 1) == -EAGAIN && pinpool_close(pool) == -EBUSY);
    require(pinpool_make_room(pool, ENOMEM, MIB, 0) == -EAGAIN && pinpool_progress(pool) >= 0);
    fake.register_error = -ENOMEM;
    require(program_touch(pool, memory + MIB, KIB) != 0);
    fake.deregister_error = -EIO;
    require(pinpool_close_force(pool) == -EIO);
}

static void stream_and_fail_to(void)
{
    static struct iovec message;
    static pinpool_stream_t *stream;
    static const struct pinpool_piece *piece;

    message = (struct iovec){program_map(4 * MIB), 4 * MIB};
    open_fake("mpool_rdma_rcache_count_limit=1");
    require(pinpool_stream_open(pool, &message, 1, PINPOOL_REMOTE_READ, &stream) == 0);
    require(pinpool_stream_next(stream, 0, &piece) == 0);
    require(pinpool_stream_done(stream, piece, 0) == 0);
    require(pinpool_stream_open(pool, &message, 1, 0, &stream) == -EAGAIN);
    fake.register_error = -ENOMEM;
    require(pinpool_stream_next(stream, 0, &piece) == -ENOMEM);
    require(pinpool_stream_close(stream) == 0 && pinpool_close(pool) == 0);
}

static void allocate(void)
{
    void *block;

    open_fake("mpool_base_max_registered=16m");
    require(pinpool_alloc(pool, KIB, 0, &block) == 0 && pinpool_realloc(pool, MIB, 0, &block) == 0);
    require(pinpool_free(pool, block) == 0 && pinpool_free(pool, block) == -EINVAL);
    require(pinpool_alloc(pool, GIB, 0, &block) != 0 && pinpool_close(pool) == 0);
}

/* The variable makes hwloc explore even a machine with one NUMA node. */
static void allocate_near_the_device(void)
{
    void *block;

    require(setenv("HWLOC_XMLFILE", "/nowhere", 1) == 0);
    fake_device_init(&fake, "stack");
    fake.device.rdma_name = "mlx5_0";
    require(pinpool_open(&fake.device, NULL, &pool) == 0);
    require(pinpool_alloc(pool, KIB, 0, &block) == 0 && pinpool_close(pool) == 0);
}

static void ask_questions(void)
{
    static struct pinpool_stats stats = {.struct_size = sizeof stats};
    static struct pinpool_info info = {.struct_size = sizeof info};
    static struct pinpool_monitor_info monitor = {.struct_size = sizeof monitor};
    static struct pinpool_share share = {.struct_size = sizeof share};

    open_fake(NULL);
    require(pinpool_get_stats(pool, &stats) == 0 && pinpool_get_info(pool, &info) == 0);
    require(pinpool_get_monitor(pool, 0, &monitor) == 0);
    require(pinpool_get_share(&fake.device, NULL, &share) == 0 && pinpool_close(pool) == 0);
}

#define SCENARIO(function) \
    { \
#function, function \
    }
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    SCENARIO(open_and_close_each_device),
    SCENARIO(fail_to_open),
    SCENARIO(read_a_bad_parameter_file),
    SCENARIO(load_a_bad_component),
    SCENARIO(warn_on_stderr),
    SCENARIO(register_and_release),
    SCENARIO(fail_to_register),
    SCENARIO(stream_and_fail_to),
    SCENARIO(allocate),
    SCENARIO(allocate_near_the_device),
    SCENARIO(ask_questions),
};
#define SCENARIOS (sizeof scenarios / sizeof *scenarios)

static void measure(int scenario)
{
    program_run_on_a_small_stack(scenarios[scenario].run);
}

static void fits(void **scenario)
{
    program_run(measure, (int)(intptr_t)*scenario);
}

static const char *const files[] = {"bad.conf", "pinpool_pin_bad.so"};

static const char *path_of(size_t file)
{
    (void)snprintf(setting, sizeof setting, "%s/%s", folder, files[file]);
    return setting;
}

static int make_files(void **state)
{
    (void)state;
    assert_non_null(mkdtemp(folder));
    for (size_t i = 0; i < 2; i++) {
        FILE *file = fopen(path_of(i), "w");
        assert_true(file && fputs("pin = uring\nneither a setting nor a library\n", file) >= 0);
        assert_int_equal(fclose(file), 0);
    }
    return 0;
}

static int remove_files(void **state)
{
    (void)state;
    return unlink(path_of(0)) || unlink(path_of(1)) || rmdir(folder);
}

int main(void)
{
    struct CMUnitTest tests[SCENARIOS];

    for (size_t i = 0; i < SCENARIOS; i++)
        tests[i] = (struct CMUnitTest){scenarios[i].name, fits, NULL, NULL, (void *)i};
    return cmocka_run_group_tests(tests, make_files, remove_files);
}
