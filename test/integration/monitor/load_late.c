/* SPDX-License-Identifier: BSD-3-Clause */
/* load_late MODULE: like an interpreter, loads and unloads the library while another thread is
   mapping. The module's main does the work. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_bool done;
static atomic_uint rounds;

static void *keep_mapping(void *unused)
{
    for (; !done; rounds++) {
        munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
        usleep(200);
    }
    return unused;
}

static int load_and_run(const char *path)
{
    void *module = dlopen(path, RTLD_NOW);
    int (*run)(void) = module ? dlsym(module, "main") : NULL;

    if (!run) {
        fprintf(stderr, "%s\n", dlerror());
        return 2;
    }
    int status = run();
    dlclose(module);
    for (unsigned seen = rounds; rounds - seen < 2;)
        usleep(200);
    return status;
}

int main(int argc, char **argv)
{
    pthread_t mapper;

    if (argc != 2 || dlsym(RTLD_DEFAULT, "pinpool_open") ||
        pthread_create(&mapper, NULL, keep_mapping, NULL) != 0)
        return 2;
    int status = load_and_run(argv[1]);
    if (status == 0)
        status = load_and_run(argv[1]);
    done = 1;
    pthread_join(mapper, NULL);
    return status;
}
