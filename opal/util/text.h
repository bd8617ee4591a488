/* SPDX-License-Identifier: BSD-3-Clause */
/* Text for people to read. */
#ifndef PP_OPAL_UTIL_TEXT_H
#define PP_OPAL_UTIL_TEXT_H

#include <stddef.h>
#include <stdint.h>

struct pp_size_text {
    char text[24];
};

/* "512 B", "64 KiB", "1.75 GiB", or "unlimited" for UINT64_MAX. The same in every locale. */
struct pp_size_text pp_format_size(uint64_t bytes);
/* For an argument list: the text lasts until the end of the full expression. */
#define PP_SIZE(bytes) (pp_format_size(bytes).text)

/* Copies text, writing control characters, direction overrides and broken UTF-8 as \xNN, so that
   it cannot steer a terminal. What does not fit is cut off. Escaping twice changes nothing more. */
void pp_escape(char *out, size_t size, const char *text);

#endif
