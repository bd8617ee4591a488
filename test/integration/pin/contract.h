/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests that every pin component passes. */
#ifndef PP_TEST_INTEGRATION_PIN_CONTRACT_H
#define PP_TEST_INTEGRATION_PIN_CONTRACT_H

#include "test/integration/pin/fixture.h"

#define CONTRACT(name) void name(__attribute__((unused)) void **state)

CONTRACT(the_kernel_charges_what_the_pool_counts);
CONTRACT(the_budget_keeps_the_kernel_from_refusing);
CONTRACT(a_refusal_by_the_kernel_evicts_the_oldest_and_retries);
CONTRACT(with_everything_held_a_request_waits_for_a_release);
CONTRACT(a_limit_of_zero_is_a_shortage_not_a_lack_of_permission);
CONTRACT(a_bad_address_evicts_nothing);
CONTRACT(unmapped_memory_is_unpinned_unprompted);
CONTRACT(a_child_pins_for_itself_and_leaves_the_parent_alone);
CONTRACT(threads_pin_overlapping_ranges_at_once);
CONTRACT(the_pools_own_memory_is_pinned_with_every_right);
CONTRACT(a_closed_pool_leaves_nothing);

#define CONTRACT_TESTS \
    PIN_TEST(the_kernel_charges_what_the_pool_counts), \
        PIN_TEST(the_budget_keeps_the_kernel_from_refusing), \
        PIN_TEST(a_refusal_by_the_kernel_evicts_the_oldest_and_retries), \
        PIN_TEST(with_everything_held_a_request_waits_for_a_release), \
        PIN_TEST(a_limit_of_zero_is_a_shortage_not_a_lack_of_permission), \
        PIN_TEST(a_bad_address_evicts_nothing), PIN_TEST(unmapped_memory_is_unpinned_unprompted), \
        PIN_TEST(a_child_pins_for_itself_and_leaves_the_parent_alone), \
        PIN_TEST(threads_pin_overlapping_ranges_at_once), \
        PIN_TEST(the_pools_own_memory_is_pinned_with_every_right), \
        PIN_TEST(a_closed_pool_leaves_nothing)

#endif
