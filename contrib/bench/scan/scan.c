/* SPDX-License-Identifier: BSD-3-Clause */
/* What the scan for system calls costs an MPI process: the time that an open with the default takes
   beyond one with monitor=hooks. Each sample is a new process, after its MPI_Init. */
#include "contrib/bench/measure.h"
#include "contrib/bench/no_pins.h"

#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <pinpool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAMPLES 11

static struct samples {
    double init_ms[SAMPLES];
    double scan_ms[SAMPLES];
    int files;
} * samples;

static double open_ms(const char *monitor)
{
    struct pinpool_device device = {.struct_size = sizeof device,
                                    .name = "scan",
                                    .register_mem = pin_nothing,
                                    .deregister_mem = unpin_nothing};
    struct pinpool_info info = {.struct_size = sizeof info};
    pinpool_t *pool;
    double start = now_ns();

    if (pinpool_open(&device, (const char *[]){monitor, NULL}, &pool) != 0)
        errx(1, "%s", pinpool_last_error());
    double taken = now_ns() - start;
    if (pinpool_get_info(pool, &info) != 0 || !info.caching)
        errx(1, "the pool does not cache");
    return taken / 1e6;
}

static int count_file(struct dl_phdr_info *file, size_t size, void *count)
{
    (void)file, (void)size;
    ++*(int *)count;
    return 0;
}

static void take_sample(int index)
{
    void *mpi = dlopen("libmpi.so", RTLD_NOW | RTLD_GLOBAL);

    if (!mpi)
        errx(1, "%s", dlerror());
    double start = now_ns();
    ((int (*)(int *, char ***))dlsym(mpi, "MPI_Init"))(NULL, NULL);
    samples->init_ms[index] = (now_ns() - start) / 1e6;
    open_ms("monitor=hooks"); /* the first also patches libc */
    double without = open_ms("monitor=hooks");
    samples->scan_ms[index] = open_ms("monitor=auto") - without;
    samples->files = 0;
    dl_iterate_phdr(count_file, &samples->files);
    ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}

int main(void)
{
    samples =
        mmap(NULL, sizeof *samples, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0, status; i < SAMPLES; i++) {
        if (fork() == 0) {
            take_sample(i);
            _exit(0);
        }
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    double scan = median(samples->scan_ms, SAMPLES);
    printf("Scanning %d files takes %.1f ms, which is %.3f of MPI_Init.\n", samples->files, scan,
           scan / median(samples->init_ms, SAMPLES));
    return 0;
}
