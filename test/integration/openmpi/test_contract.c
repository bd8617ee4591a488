/* SPDX-License-Identifier: BSD-3-Clause */
/* The plug-in's side of Open MPI's interfaces, against a transport that only keeps count. */
#include "test/integration/openmpi/opal_host.h"

#include <opal/mca/installdirs/base/base.h>
#include <opal/runtime/opal_progress.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GPU_MEMORY 0x8 /* its name differs between releases */
#define BUFFER (64 * KIB)

typedef mca_rcache_base_registration_t registration_t;

struct own_registration {
    registration_t base;
    int serial;
};

static struct {
    mca_rcache_base_module_t *cache;
    atomic_int made, live, calls_by_other_threads;
    int capacity;
    void *bad_address;
    registration_t last; /* as the callback saw it */
} transport;

static int register_mem(void *context, void *base, size_t size, registration_t *reg)
{
    (void)context;
    (void)size;
    if (transport.live == transport.capacity || base == transport.bad_address)
        return OPAL_ERR_OUT_OF_RESOURCE;
    transport.last = *reg;
    transport.live++;
    ((struct own_registration *)reg)->serial = ++transport.made;
    return OPAL_SUCCESS;
}

static int deregister_mem(void *context, registration_t *reg)
{
    (void)context;
    (void)reg;
    transport.calls_by_other_threads += syscall(SYS_gettid) != getpid();
    transport.live--;
    return OPAL_SUCCESS;
}

static void open_transport_named(char *name, int capacity)
{
    transport.made = transport.live = transport.calls_by_other_threads = 0;
    transport.capacity = capacity;
    transport.bad_address = NULL;
    transport.cache = host_create_cache(&(mca_rcache_base_resources_t){
        name, NULL, sizeof(struct own_registration), register_mem, deregister_mem});
}

static void open_transport(int capacity)
{
    char name[32];

    snprintf(name, sizeof name, "counting.%d", getpid()); /* a ledger of its own */
    open_transport_named(name, capacity);
}

static int try_to_hold(void *address, size_t size, uint32_t flags, registration_t **reg)
{
    return transport.cache->rcache_register(transport.cache, address, size, flags,
                                            MCA_RCACHE_ACCESS_REMOTE_READ, reg);
}

static registration_t *hold(void *address, size_t size, uint32_t flags)
{
    registration_t *reg;

    assert_int_equal(try_to_hold(address, size, flags, &reg), OPAL_SUCCESS);
    return reg;
}

static void release(registration_t *reg)
{
    assert_int_equal(transport.cache->rcache_deregister(transport.cache, reg), OPAL_SUCCESS);
}

/* Says which registration served. */
static int use(void *address, size_t size, uint32_t flags)
{
    registration_t *reg = hold(address, size, flags);
    int serial = ((struct own_registration *)reg)->serial;

    release(reg);
    return serial;
}

static char *fill_cache(int buffers)
{
    char *memory = map_touched((size_t)buffers * BUFFER);

    for (int i = 0; i < buffers; i++)
        use(memory + (size_t)i * BUFFER, BUFFER, 0);
    return memory;
}

static bool stock_cache_serves(void)
{
    open_transport(1);
    return strcmp(transport.cache->rcache_component->rcache_version.mca_type_name, "rcache") == 0;
}

TEST(the_transport_sees_whole_pages_and_its_flags)
{
    const uint32_t flags = MCA_RCACHE_FLAGS_SO_MEM | MCA_RCACHE_FLAGS_RESV3;
    char *memory = map_touched(2 * BUFFER);

    open_transport(10);
    int plain = use(memory + 1, BUFFER - 2, 0);
    assert_ptr_equal(transport.last.rcache, transport.cache);
    assert_ptr_equal(transport.last.base, memory);
    assert_ptr_equal(transport.last.bound, memory + BUFFER - 1);
    assert_int_equal(transport.last.access_flags, MCA_RCACHE_ACCESS_REMOTE_READ);
    assert_int_equal(transport.last.flags, 0);
    assert_int_equal(use(memory + 100, 0, 0), plain);

    assert_int_not_equal(use(memory, BUFFER, flags), plain);
    assert_int_equal(transport.last.flags, flags);
}

TEST(find_never_registers)
{
    char *memory = map_touched(BUFFER);
    registration_t *found;

    open_transport(10);
    assert_int_equal(transport.cache->rcache_find(transport.cache, memory, 8, &found),
                     OPAL_SUCCESS);
    assert_null(found);
    registration_t *held = hold(memory, BUFFER, 0);
    assert_int_equal(transport.cache->rcache_find(transport.cache, memory, 8, &found),
                     OPAL_SUCCESS);
    assert_ptr_equal(found, held);
    release(found);
    release(held);
}

TEST(bypassed_and_persistent_registrations_go_when_released)
{
    char *memory = map_touched(BUFFER);

    open_transport(10);
    use(memory, BUFFER, MCA_RCACHE_FLAGS_CACHE_BYPASS);
    assert_int_equal(transport.live, 0);
    registration_t *persistent = hold(memory, BUFFER, MCA_RCACHE_FLAGS_PERSIST);
    assert_int_equal(use(memory, BUFFER, 0), 2);
    release(persistent);
    assert_int_equal(transport.live, 0);
}

TEST(gpu_memory_is_passed_through)
{
    char *not_host_memory = map_touched(BUFFER);

    open_transport(10);
    munmap(not_host_memory, BUFFER);
    assert_int_equal(use(not_host_memory, BUFFER, GPU_MEMORY), 1);
    assert_int_equal(transport.last.flags, GPU_MEMORY);
    assert_int_equal(transport.live, 0);
    /* Managed memory is mapped, and still its owner can free it unseen. */
    char *managed = map_touched(BUFFER);
    assert_int_equal(use(managed, BUFFER, GPU_MEMORY), 2);
    assert_int_equal(use(managed, BUFFER, GPU_MEMORY), 3);
}

TEST(the_cache_that_mtl_ofi_wants_for_gpu_buffers_is_the_stock_one)
{
    open_transport_named("mtl-ofi", 10);
    assert_string_equal(transport.cache->rcache_component->rcache_version.mca_type_name, "rcache");
}

#if OPAL_MAJOR_VERSION >= 5
#include <opal/mca/accelerator/base/base.h>

/* A stand-in for a GPU, which has one allocation. */
static struct {
    char *memory;
    opal_accelerator_buffer_id_t id;
} gpu;

static int check_addr(const void *address, int *device, uint64_t *flags)
{
    *device = 0;
    *flags = 0;
    return (const char *)address >= gpu.memory && (const char *)address < gpu.memory + BUFFER;
}

static int get_address_range(int device, const void *address, void **base, size_t *size)
{
    (void)device;
    (void)address;
    *base = gpu.memory;
    *size = BUFFER;
    return OPAL_SUCCESS;
}

static int get_buffer_id(int device, const void *address, opal_accelerator_buffer_id_t *id)
{
    (void)device;
    (void)address;
    *id = gpu.id;
    return OPAL_SUCCESS;
}

TEST(gpu_memory_without_the_flag_is_recognised_and_kept_until_it_is_freed)
{
    const opal_accelerator_base_module_t real = opal_accelerator;
    mca_base_component_t *selected = &opal_accelerator_base_selected_component.base_version;
    const mca_base_component_t really_selected = *selected;

    *selected = (mca_base_component_t){.mca_component_name = "stand-in"};
    gpu.memory = map_touched(BUFFER);
    mprotect(gpu.memory, BUFFER, PROT_NONE);
    opal_accelerator = (opal_accelerator_base_module_t){.check_addr = check_addr,
                                                        .get_address_range = get_address_range,
                                                        .get_buffer_id = get_buffer_id};
    open_transport(3);
    fill_cache(3);
    assert_int_equal(use(gpu.memory, BUFFER, 0), 4); /* the pool makes room for it */
    assert_int_equal(transport.last.flags & GPU_MEMORY, GPU_MEMORY);
    int kept = use(gpu.memory, BUFFER, 0);
    assert_int_equal(use(gpu.memory, BUFFER, 0), kept);
    gpu.id++; /* freed, and allocated again */
    assert_int_equal(use(gpu.memory, BUFFER, 0), kept + 1);

    for (int i = 0; i < 3; i++)
        hold(map_touched(BUFFER), BUFFER, 0); /* it makes room for the pool in turn */
    mca_rcache_base_module_destroy(transport.cache);
    assert_int_equal(transport.live, 0);
    opal_accelerator = real;
    *selected = really_selected;
}
#endif

static void map_again(char *memory)
{
    assert_ptr_equal(syscall(SYS_mmap, memory, BUFFER, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                     memory);
}

/* The stock cache ends the process here. */
TEST(unmapping_what_is_in_use_is_survived)
{
    char *memory = map_touched(BUFFER);

    host_set("monitor", "manual"); /* so that only Open MPI's hooks can tell */
    open_transport(10);
    registration_t *held = hold(memory, BUFFER, 0);
    munmap(memory, BUFFER);
    map_again(memory);
    assert_int_equal(use(memory, BUFFER, 0), 2);
    assert_int_equal(use(memory, BUFFER, 0), 2);
    assert_int_equal(transport.live, 2);
    release(held);
    assert_int_equal(transport.live, 1);
}

TEST(an_unmapping_that_open_mpis_hooks_miss_is_seen)
{
    char *memory = map_touched(BUFFER);

    open_transport(10);
    assert_int_equal(use(memory, BUFFER, 0), 1);
    assert_int_equal(use(memory, BUFFER, 0), 1);
    assert_int_equal(syscall(SYS_munmap, memory, BUFFER), 0);
    map_again(memory);
    assert_int_equal(use(memory, BUFFER, 0), 2);
}

TEST(a_cached_mapping_can_be_patched_up_and_remapped)
{
    char *memory = map_touched(2 * BUFFER);

    open_transport(10);
    assert_int_equal(use(memory + BUFFER, BUFFER, 0), 1);
    assert_int_equal(use(memory + BUFFER, BUFFER, 0), 1);
    assert_int_equal(munmap(memory, BUFFER), 0);
    map_again(memory);
    assert_ptr_not_equal(mremap(memory, 2 * BUFFER, 8 * BUFFER, MREMAP_MAYMOVE), MAP_FAILED);
}

static void await_live(int count)
{
    for (int polls = 0; transport.live != count && polls < 60000; polls++)
        usleep(1000);
    assert_int_equal(transport.live, count);
}

/* The other transport shows when a library thread has had its turn. */
TEST(ofi_is_called_only_on_open_mpis_thread)
{
    open_transport_named("ofi.counting", 10);
    char *memory = fill_cache(1);
    open_transport(10);
    transport.live = 1; /* opening has reset the count */
    use(memory, BUFFER, 0);
    munmap(memory, BUFFER);
    await_live(1);
    assert_int_equal(transport.calls_by_other_threads, 1);

    for (int i = 0; i < 8; i++) /* callbacks of low priority run on every eighth call */
        opal_progress();
    assert_int_equal(transport.live, 0);
    assert_int_equal(transport.calls_by_other_threads, 1);
}

TEST(a_bad_address_evicts_nothing)
{
    registration_t *reg = &transport.last;

    open_transport(10);
    fill_cache(5);
    transport.bad_address = (void *)BUFFER; /* nothing is ever mapped this low */
    assert_int_equal(try_to_hold(transport.bad_address, BUFFER, 0, &reg), OPAL_ERR_BAD_PARAM);
    assert_null(reg);
    assert_int_equal(transport.live, 5);
}

TEST(a_full_transport_evicts_and_then_says_so_once)
{
    char *memory = map_touched(3 * BUFFER);
    registration_t *reg;

    open_transport(2);
    fill_cache(5);
    hold(memory, BUFFER, 0);
    hold(memory + BUFFER, BUFFER, 0);
    capture_stderr();
    int first = try_to_hold(memory + 2 * BUFFER, BUFFER, 0, &reg);
    int second = try_to_hold(memory + 2 * BUFFER, BUFFER, 0, &reg);
    const char *said = captured_stderr();
    assert_int_equal(first, OPAL_ERR_OUT_OF_RESOURCE);
    assert_int_equal(second, OPAL_ERR_OUT_OF_RESOURCE);
    assert_one_refusal(said, "run pinpool-doctor");
}

TEST(evict_frees_one_idle_registration)
{
    open_transport(10);
    hold(fill_cache(2), BUFFER, 0);
    assert_true(transport.cache->rcache_evict(transport.cache));
    assert_false(transport.cache->rcache_evict(transport.cache));
    assert_int_equal(transport.live, 1);
}

TEST(closing_a_transport_deregisters_everything_and_keeps_the_counters)
{
    uint64_t misses = host_counter("misses");

    open_transport(10);
    hold(fill_cache(3), BUFFER, 0);
    mca_rcache_base_module_destroy(transport.cache);
    assert_int_equal(transport.live, 0);
    assert_int_equal(host_counter("registrations"), 0);
    assert_int_equal(host_counter("misses"), misses + 3);
}

static void *allocate(size_t size)
{
    mca_mpool_base_module_t *allocator = mca_mpool_base_module_lookup(NULL);
    void *block = allocator->mpool_alloc(allocator, size, 64, 0);

    assert_ptr_not_equal(allocator, mca_mpool_base_default_module);
    assert_non_null(block);
    assert_int_equal((uintptr_t)block % 64, 0);
    return block;
}

TEST(allocated_memory_hits_and_outlives_everything)
{
    mca_mpool_base_module_t *allocator = mca_mpool_base_module_lookup(NULL);

    open_transport(10);
    char *block = allocate(BUFFER);
    assert_int_equal(transport.last.access_flags, MCA_RCACHE_ACCESS_ANY);
    assert_int_equal(use(block, BUFFER, 0), 1);
    assert_true(transport.cache->rcache_evict(transport.cache));
    memset(block, 7, BUFFER);

    host_deselect(NULL);
    block = allocator->mpool_realloc(allocator, block, 8 * MIB);
    assert_int_equal(block[BUFFER - 1], 7);
    allocator->mpool_free(allocator, block);
    allocator->mpool_free(allocator, NULL);
    host_select(*state);
}

TEST(allocating_evicts_nothing)
{
    mca_mpool_base_module_t *allocator = mca_mpool_base_module_lookup(NULL);

    host_set("mpool_base_max_registered", "8m");
    open_transport(100);
    fill_cache(64);
    allocator->mpool_free(allocator, allocate(6 * MIB));
    assert_int_equal(transport.made, 64);
    assert_int_equal(transport.live, 64);
}

TEST(hints_can_name_another_pool)
{
    char own[64];

    snprintf(own, sizeof own, "page_size=4k,mpool=%s,x=y", (char *)*state);
    assert_ptr_not_equal(mca_mpool_base_module_lookup(own), mca_mpool_base_default_module);
    assert_ptr_equal(mca_mpool_base_module_lookup("x=y,mpool=rdma2"),
                     mca_mpool_base_default_module);
}

TEST(nothing_changes_unless_it_is_named)
{
    host_select("^hugepage");
    assert_true(stock_cache_serves());
    assert_ptr_equal(mca_mpool_base_module_lookup(NULL), mca_mpool_base_default_module);
}

static int major_version_variable(void)
{
    return mca_base_var_find(NULL, "dl", "dlopen", "major_version");
}

/* A stand-in for a later series, in which the plug-in must not follow this pointer: Open MPI 6
   gives it another type. */
TEST(another_release_is_declined)
{
    const mca_base_component_t **real = opal_installdirs_base_framework.framework_static_components;
    const mca_base_var_t *variable;

    assert_ok(mca_base_var_get(major_version_variable(), &variable));
    int *major = &variable->mbv_storage->intval;
    *major = 9;
    opal_installdirs_base_framework.framework_static_components = NULL;
    capture_stderr();
    host_select("rdma");
    opal_installdirs_base_framework.framework_static_components = real;
    *major = OPAL_MAJOR_VERSION;
    assert_contains(captured_stderr(), "and this is 9.");
    assert_true(stock_cache_serves());
}

TEST(another_layout_is_declined)
{
    mca_rcache_base_registration_t_class.cls_sizeof += 8;
    capture_stderr();
    host_select("grdma");
    mca_rcache_base_registration_t_class.cls_sizeof -= 8;
    assert_contains(captured_stderr(), "configured differently");
    assert_true(stock_cache_serves());
}

/* The last test, since the version cannot be put back. */
TEST(a_release_of_unknown_version_is_declined)
{
    assert_ok(mca_base_var_deregister(major_version_variable()));
    capture_stderr();
    host_select("rdma");
    assert_contains(captured_stderr(), "version is unknown");
    assert_true(stock_cache_serves());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_EACH_POOL(the_transport_sees_whole_pages_and_its_flags),
        FOR_EACH_POOL(find_never_registers),
        FOR_EACH_POOL(bypassed_and_persistent_registrations_go_when_released),
        FOR_EACH_POOL(gpu_memory_is_passed_through),
        FOR_EACH_POOL(the_cache_that_mtl_ofi_wants_for_gpu_buffers_is_the_stock_one),
#if OPAL_MAJOR_VERSION >= 5
        FOR_EACH_POOL(gpu_memory_without_the_flag_is_recognised_and_kept_until_it_is_freed),
#endif
        FOR_EACH_POOL(unmapping_what_is_in_use_is_survived),
        FOR_EACH_POOL(an_unmapping_that_open_mpis_hooks_miss_is_seen),
        FOR_EACH_POOL(a_cached_mapping_can_be_patched_up_and_remapped),
        FOR_EACH_POOL(ofi_is_called_only_on_open_mpis_thread),
        FOR_EACH_POOL(a_bad_address_evicts_nothing),
        FOR_EACH_POOL(a_full_transport_evicts_and_then_says_so_once),
        FOR_EACH_POOL(evict_frees_one_idle_registration),
        FOR_EACH_POOL(closing_a_transport_deregisters_everything_and_keeps_the_counters),
        FOR_EACH_POOL(allocated_memory_hits_and_outlives_everything),
        FOR_EACH_POOL(allocating_evicts_nothing),
        FOR_EACH_POOL(hints_can_name_another_pool),
        cmocka_unit_test_teardown(nothing_changes_unless_it_is_named, host_deselect),
        cmocka_unit_test_teardown(another_release_is_declined, host_deselect),
        cmocka_unit_test_teardown(another_layout_is_declined, host_deselect),
        cmocka_unit_test_teardown(a_release_of_unknown_version_is_declined, host_deselect),
    };
    return cmocka_run_group_tests(tests, host_start, host_stop);
}
