/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/unnoticed/control.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define LACKS_IO_URING 77

bool caches;
struct oracle *oracle;
pinpool_t *pool;

void open_pool(const char *param)
{
    assert_ok(oracle_open(PARAMS(caches ? "mpi_leave_pinned=auto" : "mpi_leave_pinned=0", param),
                          &oracle));
    pool = oracle_pool(oracle);
}

struct pinpool_stats stats(void)
{
    struct pinpool_stats result = {.struct_size = sizeof result};

    assert_ok(pinpool_get_stats(pool, &result));
    return result;
}

void send_from(char *buffer, size_t length, int times)
{
    while (times--)
        assert_ok(oracle_try(oracle, buffer, length, 0));
}

char *map(size_t length, int *file)
{
    if (file) {
        *file = memfd_create("unnoticed", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        assert_ok(ftruncate(*file, (off_t)length));
    }
    char *memory = mmap(NULL, length, READ_WRITE, file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS,
                        file ? *file : -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

void forbid(const int *calls)
{
    struct sock_filter code[64] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_fprog program = {1, code};

    for (; *calls >= 0; calls++) {
        code[program.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
        code[program.len++] =
            (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    }
    code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert_ok(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program));
}

static void be_the_child(void (*program)(void))
{
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(120);
    /* A ring that exists refuses these arguments. */
    if (syscall(SYS_io_uring_setup, 0, NULL) < 0 && (errno == ENOSYS || errno == EPERM))
        _exit(LACKS_IO_URING);
    program();
    if (pool)
        assert_int_equal(stats().hits > 0, caches);
    _exit(0);
}

void run_both_ways(void **program)
{
    for (int way = 0, status; way < 2; way++) {
        caches = way;
        pid_t child = fork();
        if (child == 0)
            be_the_child(*program);
        assert_int_equal(waitpid(child, &status, 0), child);
        if (WEXITSTATUS(status) == LACKS_IO_URING)
            skip_for_lack_of("io_uring");
        if (status != 0)
            fail_msg("%s ended with wait status %#x", caches ? "the program" : "the control",
                     status);
    }
}
