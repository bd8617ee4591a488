/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Values as people type them, in any case and with space around them. Each call returns 0, -EINVAL
 * or -ERANGE, writes its output on success only, and leaves the explaining to its caller.
 */
#ifndef PP_OPAL_UTIL_PARSE_VALUE_H
#define PP_OPAL_UTIL_PARSE_VALUE_H

#include <stdbool.h>
#include <stdint.h>

/* true, yes, on, enabled and their opposites; or an integer, of which only 0 is false. */
int pp_parse_bool(const char *text, bool *value);
/* "4096", "0x1000", "4k", "64MB", "1.5G", "2 GiB": all units are powers of 1024. "unlimited" and
   "-1" give UINT64_MAX. Any other result is below 2^63. */
int pp_parse_size(const char *text, uint64_t *bytes);
/* Like a size, but with no "B" in its unit. */
int pp_parse_count(const char *text, uint64_t *count);
/* "12.5%" or "12.5", up to 100. "0.125" could mean two things, and is refused. */
int pp_parse_percent(const char *text, uint64_t *millionths);

#endif
