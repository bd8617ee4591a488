/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands between the whole process and glibc's allocator, to count blocks and to refuse one. */
#ifndef PP_TEST_INTEGRATION_LEAKS_ALLOCATOR_H
#define PP_TEST_INTEGRATION_LEAKS_ALLOCATOR_H

#include "test/integration/leaks/fault.h"

void allocator_inject(struct fault *fault);
long allocator_live_blocks(void);

#endif
