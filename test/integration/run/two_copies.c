/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two plug-ins, each with its own libibverbs, as when Python's wheels bring one. launcher.sh builds
 * this as a stand-in for that library (LIBRARY), as a plug-in (PLUGIN), and as their host. The
 * stand-in fails any call on an object that the other copy has made.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>

#if defined(LIBRARY)
static struct ibv_device own_device, *devices[] = {&own_device, NULL};
static struct ibv_context own_context = {.device = &own_device};
static struct ibv_pd own_pd = {.context = &own_context};
static struct ibv_mr own_mr = {.context = &own_context, .pd = &own_pd};

struct ibv_device **ibv_get_device_list(int *count)
{
    (void)count;
    return devices;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    return device == &own_device ? &own_context : NULL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    return context == &own_context ? &own_pd : NULL;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    (void)addr, (void)length, (void)iova, (void)access;
    return pd == &own_pd ? &own_mr : NULL;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    return mr != &own_mr;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return pd != &own_pd;
}
#elif defined(PLUGIN)
int work(void);
int work(void)
{
    static char buffer[64];
    struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
    struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
    struct ibv_mr *mr =
        pd ? ibv_reg_mr_iova2(pd, buffer, sizeof buffer, (uintptr_t)buffer, 0) : NULL;

    return !mr || ibv_dereg_mr(mr) || ibv_dealloc_pd(pd);
}
#else
int main(int argc, char **argv)
{
    int failures = 0;

    for (int i = 1; i < argc; i++)
        failures += ((int (*)(void))dlsym(dlopen(argv[i], RTLD_NOW | RTLD_LOCAL), "work"))();
    return failures;
}
#endif
