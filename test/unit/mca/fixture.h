/* SPDX-License-Identifier: BSD-3-Clause */
/* A made-up catalog, an empty environment with a home of its own, and a record of the log. */
#ifndef PP_TEST_UNIT_MCA_FIXTURE_H
#define PP_TEST_UNIT_MCA_FIXTURE_H

#include "mca/base/mca.h"
#include "test/support/testing.h"

#define MCA_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

extern struct pp_mca *mca; /* from the last open_mca() that succeeded */
extern char logged[];

int fixture_set_up(void **state);
int fixture_tear_down(void **state);

int open_mca(const char *const *overrides);
/* The explanation of an open that must fail with -EINVAL. */
const char *refusal_of(const char *const *overrides);
void write_file(const char *name_in_home, const char *contents, size_t length);
void write_user_file(const char *contents);

#endif
