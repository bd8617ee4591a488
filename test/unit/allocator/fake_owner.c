/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/unit/allocator/fake_owner.h"

#include "test/support/testing.h"

#include <sys/mman.h>

static bool charge(struct fake_owner *owner, size_t length)
{
    size_t used = owner->bytes;

    while (used + length <= owner->budget) {
        if (atomic_compare_exchange_weak(&owner->bytes, &used, used + length))
            return true;
    }
    return false;
}

static int pin(void *context, void *base, size_t length, bool last_try, void **pinned)
{
    struct fake_owner *owner = context;

    if (owner->error)
        return owner->error;
    while (!charge(owner, length)) {
        if (!pp_allocator_trim(owner->allocator)) {
            owner->final_refusals += last_try;
            return length > owner->budget ? -E2BIG : -EAGAIN;
        }
    }
    if (owner->forbid_access)
        mprotect(base, length, PROT_NONE);
    owner->chunks++;
    owner->pins++;
    owner->last_base = base;
    owner->last_length = length;
    *pinned = (void *)length;
    return 0;
}

static void unpin(void *context, void *pinned)
{
    struct fake_owner *owner = context;

    owner->bytes -= (size_t)pinned;
    owner->chunks--;
}

void fake_owner_open(struct fake_owner *owner, size_t budget, const char *rdma_name)
{
    const struct pp_allocator_owner callbacks = {owner, rdma_name, budget,
                                                 pin,   unpin,     PP_HUGETLB_OFF};

    *owner = (struct fake_owner){.budget = budget};
    assert_ok(pp_allocator_create(&callbacks, &owner->allocator));
}

void fake_owner_close(struct fake_owner *owner)
{
    pp_allocator_destroy(owner->allocator);
    assert_int_equal(owner->chunks, 0);
}

void *must_alloc(struct fake_owner *owner, size_t size, size_t alignment)
{
    void *block = NULL;

    assert_ok(pp_allocator_alloc(owner->allocator, size, alignment, &block));
    return block;
}
