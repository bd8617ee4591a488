/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/embedding/peer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The program's process id keeps the ledger apart from those of other tests. */
static pinpool_t *open_with(struct fake_device *fake, const char *device, pid_t program)
{
    pinpool_t *pool = NULL;
    char *name = NULL;

    require(asprintf(&name, "%s-%d", device, (int)program) > 0);
    fake_device_init(fake, name);
    require(pinpool_open(&fake->device,
                         PARAMS("mpool_base_max_registered=8m", "mpool_base_reserve=0",
                                "mpool_base_local_size=2", "mpool_grdma_deadline_ms=3600000"),
                         &pool) == 0);
    return pool;
}

pinpool_t *member_open(struct fake_device *fake, const char *device)
{
    return open_with(fake, device, getpid());
}

void member_fill_cache(pinpool_t *pool, char *memory)
{
    for (size_t i = 0; i < 7; i++)
        require(program_touch(pool, memory + i * MIB, MIB) == 0);
}

struct peer peer_start(const char *device)
{
    static struct fake_device fake;
    pid_t program = getpid();
    sem_t *go = mmap(NULL, sizeof *go, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    require(go != MAP_FAILED && sem_init(go, 1, 0) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        alarm(PROGRAM_PATIENCE_SECONDS);
        sem_wait(go);
        pinpool_t *pool = open_with(&fake, device, program);
        require(program_touch(pool, program_map(4 * MIB), 4 * MIB) == 0);
        _exit(pinpool_close(pool) != 0);
    }
    return (struct peer){pid, go};
}

void peer_let_ask(struct peer peer)
{
    require(sem_post(peer.go) == 0);
}

void peer_require_served(struct peer peer)
{
    int status;

    peer_let_ask(peer);
    require(waitpid(peer.pid, &status, 0) == peer.pid && status == 0);
}
