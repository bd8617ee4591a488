/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/cuda/fixture.h"

#include <dlfcn.h>
#include <stdio.h>

struct stand_in *driver;
pinpool_t *pool;
char last_warning[1024];
_Atomic int warnings;

static int context_references;

void *load_stand_in(void)
{
    void *library = load_cuda(STAND_IN_FILE);

    if (!library)
        fail_msg("%s", dlerror());
    card.gpus = driver = dlsym(library, "stand_in");
    return library;
}

int start_stand_in(__attribute__((unused)) void **state)
{
    print_message("These tests run on a stand-in for libcuda, not on a GPU.\n");
    load_stand_in();
    MUST(cu.cuInit(0));
    use_gpu(1);
    use_gpu(0);
    context_references = driver->context_references[0];
    return 0;
}

static void note_warning(__attribute__((unused)) void *context, enum pinpool_log_level level,
                         const char *message)
{
    if (level > PINPOOL_LOG_WARNING)
        return;
    (void)snprintf(last_warning, sizeof last_warning, "%s", message);
    warnings++;
}

int fixture_set_up(__attribute__((unused)) void **state)
{
    assert_ok(card_open());
    card.gpus = driver;
    warnings = 0;
    pinpool_set_log_handler(note_warning, NULL);
    return 0;
}

int fixture_tear_down(__attribute__((unused)) void **state)
{
    int error = pool ? pinpool_close(pool) : 0;

    pool = NULL;
    card_close();
    assert_int_equal(error, 0);
    assert_int_equal(card.live, 0);
    if (!driver)
        return 0;
    driver->error = driver->context_flags = 0;
    driver->cannot_export = driver->chunks_have_a_context = false;
    assert_int_equal(driver->chunk_references, 0);
    if (context_references) {
        assert_int_equal(driver->context_references[0], context_references);
        assert_int_equal(driver->inits, 1);
    }
    return 0;
}

pinpool_t *open_another_pool(const char *const *params)
{
    const char *all[16] = {"kind=shared,dmabuf,cuda", "mpool=rdma", "kind_cuda_sweep_ms=0"};
    pinpool_t *opened;

    for (size_t i = 0; params && params[i]; i++)
        all[3 + i] = params[i];
    assert_ok(pinpool_open(&card.device, all, &opened));
    return opened;
}

void open_pool(const char *const *params)
{
    pool = open_another_pool(params);
}

pp_cu_address allocate_on(int gpu, size_t size)
{
    pp_cu_context context;

    MUST(cu.cuDevicePrimaryCtxRetain(&context, gpu));
    MUST(cu.cuCtxPushCurrent(context));
    pp_cu_address address = allocate(SORT_PLAIN, size);
    MUST(cu.cuCtxPopCurrent(&context));
    MUST(cu.cuDevicePrimaryCtxRelease(gpu));
    return address;
}

pinpool_reg_t *hold(pp_cu_address address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(pool, (void *)address, length, flags | PINPOOL_LOCAL_WRITE, &reg));
    return reg;
}

const struct card_handle *handle_of(const pinpool_reg_t *reg)
{
    return pinpool_reg_handle(reg);
}

/* The value differs from the old bytes, whatever those are. */
static bool byte_is_fresh(const pinpool_reg_t *reg, pp_cu_address address)
{
    char *backing = driver ? driver->backing(address, 1) : NULL;
    unsigned char *byte = backing ? (void *)backing : (void *)address;

    *byte = (unsigned char)(card_read(reg, address) + 1);
    return card_read(reg, address) == *byte;
}

bool is_fresh(const pinpool_reg_t *reg, pp_cu_address address, size_t length)
{
    return byte_is_fresh(reg, address) && byte_is_fresh(reg, address + length - 1);
}

unsigned use_in(pinpool_t *other, pp_cu_address address, size_t length, unsigned flags)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_register(other, (void *)address, length, flags | PINPOOL_LOCAL_WRITE, &reg));
    unsigned serial = handle_of(reg)->serial;
    bool fresh = is_fresh(reg, address, length);
    assert_ok(pinpool_deregister(reg));
    if (!fresh)
        fail_msg("registration %u gives stale bytes for %#llx", serial, address);
    return serial;
}

unsigned use(pp_cu_address address, size_t length)
{
    return use_in(pool, address, length, 0);
}

int try_register(pp_cu_address address, size_t length)
{
    pinpool_reg_t *reg;
    int error = pinpool_register(pool, (void *)address, length, PINPOOL_LOCAL_WRITE, &reg);

    return error ? error : pinpool_deregister(reg);
}

bool is_cached(pp_cu_address address, size_t length)
{
    pinpool_reg_t *reg;

    return pinpool_find(pool, (void *)address, length, PINPOOL_LOCAL_WRITE, &reg) == 0 &&
           pinpool_deregister(reg) == 0;
}

struct pinpool_stats stats(void)
{
    struct pinpool_stats now = {.struct_size = sizeof now};

    assert_ok(pinpool_get_stats(pool, &now));
    return now;
}
