/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a program twice on real pins, each time in a process of its own: first with no cache, as the
   control, and then with the default settings. Its assertions must hold both times. */
#ifndef PP_TEST_INTEGRATION_UNNOTICED_CONTROL_H
#define PP_TEST_INTEGRATION_UNNOTICED_CONTROL_H

#include "test/support/oracle/oracle.h"
#include "test/support/testing.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* For the program. */
extern bool caches;
extern struct oracle *oracle;
extern pinpool_t *pool;
/* With one more parameter, or NULL. */
void open_pool(const char *param);
struct pinpool_stats stats(void);
/* Registers the range, checks its bytes and releases it, that many times. */
void send_from(char *buffer, size_t length, int times);
/* From a new file if file is given, which then gets its descriptor. */
char *map(size_t length, int *file);
/* Any of these calls then ends the process. The list ends in -1. */
void forbid(const int *calls);

/* A program that has opened a pool must also have had hits, if it caches. */
void run_both_ways(void **program);
#define CASE(program) ((struct CMUnitTest){#program, run_both_ways, NULL, NULL, program})

#endif
