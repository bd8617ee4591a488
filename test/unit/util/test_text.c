/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/text.h"
#include "test/support/testing.h"

TEST(sizes_read_as_people_write_them)
{
    assert_string_equal(PP_SIZE(0), "0 B");
    assert_string_equal(PP_SIZE(1023), "1023 B");
    assert_string_equal(PP_SIZE(64 * KIB), "64 KiB");
    assert_string_equal(PP_SIZE(7 * MIB / 2), "3.5 MiB");
    assert_string_equal(PP_SIZE(7 * GIB / 4), "1.75 GiB");
    assert_string_equal(PP_SIZE(UINT64_MAX), "unlimited");
}

TEST(a_size_just_past_a_round_one_does_not_read_as_equal)
{
    assert_string_equal(PP_SIZE(8 * MIB + 4 * KIB), "8.01 MiB");
    assert_string_equal(PP_SIZE(8 * MIB - 4 * KIB), "7.99 MiB");
}

static const char *escaped(const char *text, size_t size)
{
    static char out[64];

    pp_escape(out, size, text);
    return out;
}

TEST(escaping_leaves_only_what_cannot_steer_a_terminal)
{
    assert_string_equal(escaped("caf\xc3\xa9 \xf0\x9f\x93\x8c", 64),
                        "caf\xc3\xa9 \xf0\x9f\x93\x8c");
    assert_string_equal(escaped("\033[2J\n", 64), "\\x1b[2J\\x0a");
    assert_string_equal(escaped("\xc2\x9b", 64), "\\xc2\\x9b");
    assert_string_equal(escaped("\xe2\x80\xae", 64),
                        "\\xe2\\x80\\xae");                     /* right-to-left override */
    assert_string_equal(escaped("\xc0\xaf", 64), "\\xc0\\xaf"); /* overlong */
    assert_string_equal(escaped("\xed\xa0\x80", 64), "\\xed\\xa0\\x80"); /* a surrogate */
    assert_string_equal(escaped("\xe2\x82", 64), "\\xe2\\x82");
}

TEST(escaping_cuts_between_characters)
{
    assert_string_equal(escaped("ab\033", 6), "ab");
    assert_string_equal(escaped("a\xc3\xa9", 3), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_read_as_people_write_them),
        cmocka_unit_test(a_size_just_past_a_round_one_does_not_read_as_equal),
        cmocka_unit_test(escaping_leaves_only_what_cannot_steer_a_terminal),
        cmocka_unit_test(escaping_cuts_between_characters)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
