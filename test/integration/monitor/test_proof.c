/* SPDX-License-Identifier: BSD-3-Clause */
/* The default caches only while nothing can pass the hooks. Each test has a process of its own,
   since a reason is logged only once. */
#include "test/integration/monitor/fixture.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <liburing.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pinpool/uring.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

static int warnings;
static char last_warning[1024];

static void keep_warning(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context;
    if (level == PINPOOL_LOG_WARNING) {
        warnings++;
        (void)snprintf(last_warning, sizeof last_warning, "%s", message);
    }
}

static void open_default(void)
{
    assert_ok(oracle_open(NULL, &oracle));
}

/* The log, which has spoken once, and pinpool_get_info() agree. */
static void assert_not_caching_because(const char *cause)
{
    struct pinpool_info info = {.struct_size = sizeof info};

    assert_sends(map_private(LENGTH), false);
    assert_ok(pinpool_get_info(oracle_pool(oracle), &info));
    assert_false(info.caching);
    assert_contains(info.why_not_caching, cause);
    assert_contains(last_warning, info.why_not_caching);
    assert_int_equal(warnings, 1);
    for (int i = 0; i < 10000 && stats_of(oracle_pool(oracle)).pinned_bytes; i++)
        usleep(1000);
    assert_int_equal(stats_of(oracle_pool(oracle)).pinned_bytes, 0);
}

static void discard_inline(char *buffer)
{
    assert_ok(ROUTED(madvise, buffer, LENGTH, MADV_DONTNEED));
}

/* Libraries. */

static void a_library_with_its_own_calls_ends_caching_while_it_is_loaded(void)
{
    char *buffer = map_private(LENGTH);

    open_default();
    route = VIA_INLINE;
    for (int i = 0; i < 3; i++) {
        assert_sends(buffer, true);
        open_route();
        discard_inline(buffer);
        assert_sends(buffer, false);
        assert_not_caching_because("inline_calls.so can make mapping system calls");
        assert_contains(last_warning, "monitor=hooks");
        close_route();
    }
}

static void so_does_one_that_was_there_before_the_pool(void)
{
    route = VIA_INLINE;
    open_route();
    open_default();
    assert_not_caching_because("inline_calls.so");
    close_route();
    assert_sends(map_private(LENGTH), true);
}

/* The promise of monitor=hooks does not cover what happens to memory before it is registered. */
static void without_the_scan_a_first_miss_asks_the_kernel(void)
{
    int file = memfd_create("shared", 0);

    route = VIA_INLINE;
    open_route();
    assert_ok(oracle_open(PARAMS("monitor=hooks"), &oracle));
    assert_sends(map_private(LENGTH), true);
    assert_ok(ftruncate(file, (off_t)LENGTH));
    char *buffer = map_private(LENGTH);
    assert_ptr_equal(ROUTED(mmap, buffer, LENGTH, READ_WRITE, MAP_SHARED | MAP_FIXED, file, 0),
                     buffer);
    assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    assert_ok(ftruncate(file, 0) || ftruncate(file, (off_t)LENGTH));
    assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
}

static void one_that_comes_and_goes_between_two_requests_empties_the_cache(void)
{
    char *buffer = map_private(LENGTH);

    open_default();
    assert_sends(buffer, true);
    route = VIA_INLINE;
    open_route();
    discard_inline(buffer);
    close_route();
    assert_sends(buffer, true);
    assert_int_equal(stats_of(oracle_pool(oracle)).misses, 2);
}

static bool keep_requesting(void)
{
    static _Thread_local char buffer[64];
    pinpool_reg_t *reg;

    usleep(20);
    return pinpool_register(oracle_pool(oracle), buffer, sizeof buffer, 0, &reg) == 0 &&
           pinpool_deregister(reg) == 0;
}

static void also_if_another_thread_scans_it_meanwhile(void)
{
    char *buffer = map_private(LENGTH);
    struct crew crew;

    open_default();
    route = VIA_INLINE;
    crew_start(&crew, 3, keep_requesting);
    for (int i = 0; i < scaled(1000); i++) {
        assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
        open_route();
        discard_inline(buffer);
        usleep(i % 300);
        close_route();
        assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    }
    crew_stop(&crew);
    assert_sends(buffer, true);
}

static void a_lack_of_descriptors_ends_caching_only_for_a_while(void)
{
    char *buffer = map_private(LENGTH);
    struct rlimit limit;

    open_default();
    assert_non_null(dlopen(module_path("storage"), RTLD_NOW));
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}));
    assert_sends(buffer, false);
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    for (int i = 0; i < 8; i++)
        assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    assert_sends(buffer, true);
}

static int stay_in_the_loader(struct dl_phdr_info *object, size_t size, void *has_entered)
{
    (void)object, (void)size;
    sem_post(has_entered);
    return pause();
}

static void *hold_the_loaders_lock(void *has_entered)
{
    dl_iterate_phdr(stay_in_the_loader, has_entered);
    return NULL;
}

static bool opens_and_caches(void)
{
    open_default();
    assert_sends(map_private(LENGTH), true);
    return true;
}

static void a_child_can_open_a_pool_whatever_the_loader_was_doing(void)
{
    sem_t has_entered;
    pthread_t thread;

    assert_ok(sem_init(&has_entered, 0, 0));
    assert_ok(pthread_create(&thread, NULL, hold_the_loaders_lock, &has_entered));
    assert_ok(sem_wait(&has_entered));
    assert_in_child(opens_and_caches);
}

static void a_harmless_library_costs_no_hit(void)
{
    char *buffer = map_private(LENGTH);

    open_default();
    assert_sends(buffer, true);
    assert_non_null(dlopen(module_path("storage"), RTLD_NOW));
    assert_sends(buffer, true);
    assert_int_equal(stats_of(oracle_pool(oracle)).misses, 1);
}

static void blocks_are_registered_afresh_too(void)
{
    void *block;

    open_default();
    assert_ok(pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block));
    assert_sends(block, true);
    route = VIA_INLINE;
    open_route();
    for (int i = 0; i < 2; i++) {
        discard_inline(block);
        assert_sends(block, false);
        assert_ok(pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block));
    }
}

static void a_second_libc_is_not_hooked(void)
{
    char *buffer = map_private(LENGTH);

    open_default();
    assert_sends(buffer, true);
    int (*advise)(void *, size_t, int) =
        dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "madvise");
    assert_ok(advise(buffer, LENGTH, MADV_DONTNEED));
    assert_sends(buffer, false);
    assert_not_caching_because("libc.so.6 can make");
}

/* Files that cannot be scanned. */

static char *copy_of(const char *module)
{
    static char path[] = "test/integration/monitor/copy-XXXXXX";
    int from = open(module_path(module), O_RDONLY);
    int to = mkstemp(path);

    assert_true(sendfile(to, from, NULL, GIB) > 0);
    assert_ok(close(from) || close(to));
    return path;
}

static void a_file_that_was_deleted_is_unproven(void)
{
    char *path = copy_of("storage");

    open_default();
    assert_non_null(dlopen(path, RTLD_NOW));
    assert_ok(unlink(path));
    assert_not_caching_because("(deleted) cannot be scanned");
}

static void code_in_a_file_that_is_not_elf_is_unproven(void)
{
    char *path = copy_of("storage");
    int fd = open(path, O_RDWR);

    open_default();
    assert_int_equal(write(fd, "text", 4), 4);
    char *code = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
    assert_sends(map_private(LENGTH), true);
    assert_ok(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
    assert_not_caching_because("cannot be scanned (Exec format error)");
    assert_ok(munmap(code, PAGE) || unlink(path));
    assert_sends(map_private(LENGTH), true);
}

/* Rings. */

static int discard_by_ring(struct io_uring *ring, char *buffer)
{
    struct io_uring_cqe *completion;

    io_uring_prep_madvise(io_uring_get_sqe(ring), buffer, (off_t)LENGTH, MADV_DONTNEED);
    assert_int_equal(io_uring_submit(ring), 1);
    assert_ok(io_uring_wait_cqe(ring, &completion));
    int result = completion->res;
    io_uring_cqe_seen(ring, completion);
    return result;
}

static void a_new_ring_ends_caching(void)
{
    char *buffer = map_private(LENGTH);
    struct io_uring ring;

    open_default();
    assert_sends(buffer, true);
    assert_ok(io_uring_queue_init(1, &ring, 0));
    assert_ok(discard_by_ring(&ring, buffer));
    assert_sends(buffer, false);
    assert_not_caching_because("io_uring");
    io_uring_queue_exit(&ring);
    for (int i = 0; i < 8; i++) /* its end is noticed after a few misses */
        assert_ok(oracle_try(oracle, buffer, LENGTH, 0));
    assert_sends(buffer, true);
}

static void so_does_one_that_is_made_without_liburing(void)
{
    open_default();
    assert_sends(map_private(LENGTH), true);
    assert_true(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) >= 0);
    assert_not_caching_because("io_uring");
}

static void and_an_older_one_whose_descriptor_is_closed(void)
{
    struct io_uring ring;

    assert_ok(io_uring_queue_init(1, &ring, 0));
    assert_ok(close(ring.ring_fd)); /* a registered ring needs none */
    open_default();
    assert_not_caching_because("io_uring");
}

static void the_pools_own_ring_refuses_to_discard(void)
{
    char *buffer = map_private(LENGTH);

    open_default();
    assert_sends(buffer, true);
    assert_int_equal(discard_by_ring(pinpool_uring_ring(oracle_pool(oracle)), buffer), -EACCES);
    assert_sends(buffer, true);
}

static uint64_t hits_on(struct io_uring *ring, const char *const *params)
{
    char *buffer = map_private(LENGTH);
    pinpool_t *pool;
    pinpool_reg_t *reg;

    assert_ok(pinpool_uring_open(ring, params, &pool));
    for (int i = 0; i < 3; i++)
        assert_ok(pinpool_register(pool, buffer, LENGTH, 0, &reg) || pinpool_deregister(reg));
    uint64_t hits = stats_of(pool).hits;
    assert_ok(pinpool_close(pool));
    return hits;
}

static void a_callers_ring_caches_only_under_the_promise(void)
{
    struct io_uring ring;

    assert_ok(io_uring_queue_init(1, &ring, 0));
    assert_int_equal(hits_on(&ring, NULL), 0);
    assert_int_equal(hits_on(&ring, PARAMS("monitor=hooks")), 2);
}

/* Seccomp. */

static void filter_calls(struct sock_filter *code, unsigned short count)
{
    assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert_ok(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, code}));
}

static void a_hit_makes_no_system_call(void)
{
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    char *buffer = malloc(MIB);
    pinpool_reg_t *reg;
    int error = 0;

    open_default();
    assert_sends(buffer, true);
    filter_calls(only_exit, sizeof only_exit / sizeof *only_exit);
    for (int i = 0; i < 100000 && !error; i++)
        error = pinpool_register(oracle_pool(oracle), buffer + i % 64, PAGE, 0, &reg) ||
                pinpool_deregister(reg);
    _exit(error);
}

/* As under systemd's MemoryDenyWriteExecute. */
static void without_hooks_a_discarded_block_is_not_stale(void)
{
    struct sock_filter no_patching[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    void *block;

    filter_calls(no_patching, sizeof no_patching / sizeof *no_patching);
    open_default();
    assert_ok(pinpool_alloc(oracle_pool(oracle), LENGTH, PAGE, &block));
    assert_sends(block, false);
    assert_ok(madvise(block, LENGTH, MADV_DONTNEED));
    assert_sends(block, false);
    assert_int_equal(warnings, 1);
}

/* Old parameter files. */

static void a_monitor_that_does_not_exist_means_no_caching(void)
{
    assert_ok(oracle_open(PARAMS("monitor=manual,userfaultfd?"), &oracle));
    assert_not_caching_because("userfaultfd");
}

static void excluding_one_is_harmless(void)
{
    assert_ok(oracle_open(PARAMS("monitor=^userfaultfd"), &oracle));
    assert_sends(map_private(LENGTH), true);
    assert_null(why_not("scan"));
    assert_int_equal(warnings, 0);
}

static void (*current_test)(void);

static bool run_current_test(void)
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    pinpool_set_log_handler(keep_warning, NULL);
    current_test();
    return true;
}

static void in_a_process_of_its_own(void **state)
{
    struct io_uring ring;

    if (io_uring_queue_init(1, &ring, 0) != 0)
        skip_for_lack_of("io_uring");
    io_uring_queue_exit(&ring);
    current_test = *state;
    assert_in_child(run_current_test);
}

#define CASE(test) ((struct CMUnitTest){#test, in_a_process_of_its_own, NULL, NULL, test})

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_library_with_its_own_calls_ends_caching_while_it_is_loaded),
        CASE(so_does_one_that_was_there_before_the_pool),
        CASE(without_the_scan_a_first_miss_asks_the_kernel),
        CASE(one_that_comes_and_goes_between_two_requests_empties_the_cache),
        CASE(also_if_another_thread_scans_it_meanwhile),
        CASE(a_lack_of_descriptors_ends_caching_only_for_a_while),
        CASE(a_child_can_open_a_pool_whatever_the_loader_was_doing),
        CASE(a_harmless_library_costs_no_hit),
        CASE(blocks_are_registered_afresh_too),
        CASE(a_second_libc_is_not_hooked),
        CASE(a_file_that_was_deleted_is_unproven),
        CASE(code_in_a_file_that_is_not_elf_is_unproven),
        CASE(a_new_ring_ends_caching),
        CASE(so_does_one_that_is_made_without_liburing),
        CASE(and_an_older_one_whose_descriptor_is_closed),
        CASE(the_pools_own_ring_refuses_to_discard),
        CASE(a_callers_ring_caches_only_under_the_promise),
        CASE(a_hit_makes_no_system_call),
        CASE(without_hooks_a_discarded_block_is_not_stale),
        CASE(a_monitor_that_does_not_exist_means_no_caching),
        CASE(excluding_one_is_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
