/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/embedding/program.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define OUT_OF_THE_WAY 200
#define MOST_STACK (12 * KIB)
#define PATTERN 0x5a
#define BAIT "more than an eventfd's eight bytes"

static int report_fd = STDERR_FILENO;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[64 * KIB];

static struct {
    int first;
    int last;
    int peer;
    ino_t inode;
} traps;

static void keep_message(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level;
    pthread_mutex_lock(&log_lock);
    strncat(log_text, message, sizeof log_text - strlen(log_text) - 1);
    pthread_mutex_unlock(&log_lock);
}

unsigned program_warnings(const char *text)
{
    unsigned count = 0;

    pthread_mutex_lock(&log_lock);
    for (const char *at = log_text; (at = strstr(at, text)); at++)
        count++;
    pthread_mutex_unlock(&log_lock);
    return count;
}

void program_fail(const char *condition, int line)
{
    dprintf(report_fd, "# line %d: %s\n# last error: %s\n# log: %s\n", line, condition,
            pinpool_last_error(), log_text);
    _exit(1);
}

void program_run(void (*program)(int variant), int variant)
{
    int status;
    pid_t child = fork();

    assert_return_code(child, errno);
    if (child == 0) {
        report_fd = fcntl(STDERR_FILENO, F_DUPFD, OUT_OF_THE_WAY);
        for (int fd = STDERR_FILENO + 1; fd <= LAST_TRAPPED; fd++)
            close(fd);
        (void)signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on with the tests */
        alarm(PROGRAM_PATIENCE_SECONDS);
        pinpool_set_log_handler(keep_message, NULL);
        program(variant);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status != 0)
        fail_msg("variant %d: %s", variant,
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see above");
}

static char stack[256 * KIB];

static void switch_stacks(void (*function)(void))
{
    ucontext_t caller;
    ucontext_t callee;

    require(getcontext(&callee) == 0);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, function, 0);
    require(swapcontext(&caller, &callee) == 0);
}

/* The stack is really large, and filled with a pattern: what is overwritten was used. */
void program_run_on_a_small_stack(void (*function)(void))
{
    size_t used = sizeof stack;

    memset(stack, PATTERN, sizeof stack);
    switch_stacks(function);
    while (stack[sizeof stack - used] == PATTERN)
        used--;
    dprintf(report_fd, "# %zu bytes of stack\n", used);
    require(used <= MOST_STACK);
}

char *program_map(size_t length)
{
    char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    require(memory != MAP_FAILED);
    return memory;
}

int program_touch(pinpool_t *pool, void *memory, size_t length)
{
    pinpool_reg_t *reg;
    int error = pinpool_register(pool, memory, length, PINPOOL_LOCAL_WRITE, &reg);

    return error ? error : pinpool_deregister(reg);
}

static int move_away(int fd)
{
    int moved = fcntl(fd, F_DUPFD, OUT_OF_THE_WAY);

    require(moved >= 0 && close(fd) == 0);
    return moved;
}

void program_set_traps(int first, int last)
{
    struct stat status;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    int trap = move_away(ends[0]);
    traps.peer = move_away(ends[1]);
    require(write(traps.peer, BAIT, sizeof BAIT) == sizeof BAIT && fstat(trap, &status) == 0);
    traps.first = first;
    traps.last = last;
    traps.inode = status.st_ino;
    for (int fd = first; fd <= last; fd++)
        require(dup2(trap, fd) == fd);
}

static void require_traps_open(void)
{
    struct stat status;

    for (int fd = traps.first; fd <= traps.last; fd++)
        require(fstat(fd, &status) == 0 && status.st_ino == traps.inode);
}

void program_check_traps(void)
{
    int waiting;
    int status;

    require_traps_open();
    require(ioctl(traps.first, FIONREAD, &waiting) == 0 && waiting == sizeof BAIT);
    require(ioctl(traps.peer, FIONREAD, &waiting) == 0 && waiting == 0);
    pid_t child = fork();
    if (child == 0) {
        require_traps_open();
        _exit(0);
    }
    require(waitpid(child, &status, 0) == child && status == 0);
}
