/* SPDX-License-Identifier: BSD-3-Clause */
/* scenes NAME ARGUMENT: plain verbs programs that meet a limit, or end badly. */
#include "test/integration/run/wire.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 64 << 10, BUFFERS = 80, QUEUES = 30 };

#ifdef MARKED_AS_GO
__attribute__((used, section(".note.go.buildid"), aligned(4))) static const struct {
    Elf64_Nhdr header;
    char owner[4];
} build_id = {{.n_namesz = 4, .n_type = 4}, "Go"};
#endif

static void use(struct ibv_pd *pd, void *buffer, int access)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer, SIZE, access);

    NEED(mr && ibv_dereg_mr(mr) == 0);
}

static void fill_cache(struct ibv_pd *pd)
{
    for (int i = 0; i < BUFFERS; i++)
        use(pd, map_pages(NULL, SIZE), IBV_ACCESS_LOCAL_WRITE);
}

static void *create(const struct loopback *wire, const char *kind)
{
    struct ibv_context *context = wire->pd->context;
    struct ibv_qp_init_attr_ex qp = {.send_cq = wire->qp->send_cq,
                                     .recv_cq = wire->qp->send_cq,
                                     .cap = {1, 1, 1, 1, 0},
                                     .qp_type = IBV_QPT_RC,
                                     .comp_mask = IBV_QP_INIT_ATTR_PD,
                                     .pd = wire->pd,
                                     .send_ops_flags = IBV_QP_EX_WITH_SEND};

    if (strcmp(kind, "cq") == 0)
        return ibv_create_cq(context, 1, NULL, NULL, 0);
    if (strcmp(kind, "cq_ex") == 0)
        return ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = 1});
    if (strcmp(kind, "srq") == 0)
        return ibv_create_srq(wire->pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
    if (strcmp(kind, "mr") == 0)
        return ibv_reg_mr(wire->pd, map_pages(NULL, SIZE), SIZE, REMOTE);
    if (strcmp(kind, "local_mr") == 0)
        return ibv_reg_mr(wire->pd, map_pages(NULL, SIZE), SIZE, IBV_ACCESS_LOCAL_WRITE);
    if (strcmp(kind, "qp_ex") == 0)
        qp.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    return ibv_create_qp_ex(context, &qp);
}

static void create_many(const struct loopback *wire, const char *kind)
{
    for (int i = 0; i < QUEUES; i++)
        NEED(create(wire, kind));
}

static void after_filling(const char *kind)
{
    struct loopback wire = loopback_open();

    fill_cache(wire.pd);
    create_many(&wire, kind);
}

static void in_another_domain(const char *kind)
{
    struct loopback wire = loopback_open();
    struct ibv_pd *other = ibv_alloc_pd(wire.pd->context);

    NEED(other);
    fill_cache(other);
    create_many(&wire, kind);
}

static void create_until_refused(const struct loopback *wire, const char *kind)
{
    int count = 0;

    while (create(wire, kind))
        NEED(++count < 1000);
    int error = errno;
    NEED(!create(wire, kind) && errno == error);
    printf("refused after %d with errno %d\n", count, error);
}

static void until_refused(const char *kind)
{
    struct loopback wire = loopback_open();

    create_until_refused(&wire, kind);
}

/* The child has nothing cached, so the room must come from its parent, which is asleep. */
static void beside_a_full_cache(void (*work)(const struct loopback *, const char *),
                                const char *kind)
{
    int full[2], status;
    char byte;

    NEED(pipe(full) == 0);
    pid_t child = fork();
    struct loopback wire = loopback_open();
    if (child == 0) {
        close(full[1]);
        NEED(read(full[0], &byte, 1) == 1);
        work(&wire, kind);
        return;
    }
    fill_cache(wire.pd);
    NEED(write(full[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;

    NEED(tasks);
    for (const struct dirent *entry; (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static void be_left_alone(void)
{
    char code[16];

    memcpy(code, (const void *)munmap, sizeof code);
    struct loopback wire = loopback_open();
    fill_cache(wire.pd);
    NEED(count_threads() == 1);
    create_until_refused(&wire, "local_mr");
    /* The kernel lists a thread for a moment after it was joined. */
    for (int waited = 0; count_threads() > 1; waited++)
        NEED(waited < 1000 && usleep(10000) == 0);
    NEED(memcmp(code, (const void *)munmap, sizeof code) == 0);
}

/* Only the last of them reuses its buffer. */
static void use_many_domains(void)
{
    struct ibv_context *context = loopback_open().pd->context;
    char *buffer = map_pages(NULL, SIZE);

    for (int left = 20; left; left--) {
        struct ibv_pd *pd = ibv_alloc_pd(context);

        NEED(pd);
        for (int uses = left == 1 ? 3 : 1; uses; uses--)
            use(pd, buffer, IBV_ACCESS_LOCAL_WRITE);
        NEED(ibv_dealloc_pd(pd) == 0);
    }
}

/* The limit is far below this size. */
static void be_refused_unnoticed(const char *what)
{
    const size_t size = 64 << 20;
    struct ibv_pd *pd = loopback_open().pd;
    char *sparse = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char is_resident;

    if (strcmp(what, "file") == 0)
        NEED(close(STDERR_FILENO) == 0 && memfd_create("database", 0) == STDERR_FILENO);
    NEED(!ibv_reg_mr(pd, sparse, size, IBV_ACCESS_LOCAL_WRITE) && errno == ENOMEM);
    NEED(!ibv_reg_mr(pd, sparse, size, REMOTE) && errno == ENOMEM);
    if (strcmp(what, "file") == 0)
        NEED(lseek(STDERR_FILENO, 0, SEEK_END) == 0);
    if (strcmp(what, "memory") == 0)
        NEED(mincore(sparse + size / 2, 1, &is_resident) == 0 && !is_resident);
}

static void close_beside_a_child(void)
{
    struct ibv_pd *pd = loopback_open().pd;
    char *shared = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct ibv_mr *mr = ibv_reg_mr(pd, shared, SIZE, IBV_ACCESS_LOCAL_WRITE);
    int status;

    NEED(mr);
    pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP) != 0 || ibv_dereg_mr(mr) != 0);
    NEED(waitpid(child, &status, WUNTRACED) == child && ibv_close_device(pd->context) == 0);
    NEED(kill(child, SIGCONT) == 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void (*replaced_handler)(int);

static void call_replaced_handler(int number)
{
    replaced_handler(number);
}

/* 20 requests, of which a cache of local regions serves 8, and one of all regions 17. */
static void end_by(const char *how)
{
    struct loopback wire = loopback_open();
    char *local = map_pages(NULL, SIZE), *remote = map_pages(NULL, SIZE);

    if (strcmp(how, "return-after-term") == 0) {
        replaced_handler = signal(SIGTERM, call_replaced_handler);
        NEED(raise(SIGTERM) == 0);
    }
    for (int i = 0; i < 10; i++) {
        if (i == 5)
            map_pages(local, SIZE);
        use(wire.pd, local, IBV_ACCESS_LOCAL_WRITE);
        use(wire.pd, remote, REMOTE);
    }
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "term") == 0)
        NEED(raise(SIGTERM) != 0);
    if (strcmp(how, "_exit") == 0)
        _exit(3);
    if (strcmp(how, "exit_group") == 0)
        syscall(SYS_exit_group, 4);
}

int main(int argc, char **argv)
{
    NEED(argc == 3);
    if (strcmp(argv[1], "after-filling") == 0)
        after_filling(argv[2]);
    else if (strcmp(argv[1], "in-another-domain") == 0)
        in_another_domain(argv[2]);
    else if (strcmp(argv[1], "beside-a-full-cache") == 0)
        beside_a_full_cache(create_many, argv[2]);
    else if (strcmp(argv[1], "until-refused-beside") == 0)
        beside_a_full_cache(create_until_refused, argv[2]);
    else if (strcmp(argv[1], "set-default") == 0)
        NEED(secure_getenv(argv[2]) && !getenv(argv[2]) && setenv(argv[2], "0", 0) == 0 &&
             strcmp(secure_getenv(argv[2]), "0") == 0);
    else if (strcmp(argv[1], "left-alone") == 0)
        be_left_alone();
    else if (strcmp(argv[1], "domains") == 0)
        use_many_domains();
    else if (strcmp(argv[1], "until-refused") == 0)
        until_refused(argv[2]);
    else if (strcmp(argv[1], "refused-unnoticed") == 0)
        be_refused_unnoticed(argv[2]);
    else if (strcmp(argv[1], "close-beside") == 0)
        close_beside_a_child();
    else
        end_by(argv[2]);
    return 0;
}
