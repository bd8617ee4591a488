/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/util/compiler.h"
#include "opal/util/parse/spelling.h"
#include "opal/util/parse/value.h"
#include "test/support/testing.h"

#include <inttypes.h>

#define UNTOUCHED 77

struct example {
    const char *text;
    uint64_t value;
};

typedef int (*parser)(const char *text, uint64_t *value);

static void expect(parser parse, const char *text, int expected_result, uint64_t expected_value)
{
    uint64_t value = UNTOUCHED;
    int result = parse(text, &value);

    if (result != expected_result || value != expected_value)
        fail_msg("\"%s\" gave %d and %" PRIu64, text, result, value);
}

static void expect_all(parser parse, const char *const *texts, int result, uint64_t value)
{
    for (; *texts; texts++)
        expect(parse, *texts, result, value);
}

TEST(sizes_are_read_as_people_type_them)
{
    static const struct example examples[] = {
        {"0", 0},
        {"4096", 4096},
        {"010", 10},
        {"0x1b", 27},
        {"+4k", 4096},
        {"512 B", 512},
        {"1.5G", 1536 * MIB},
        {".5m", 512 * KIB},
        {"0.1k", 102},
        {"1t", 1024 * GIB},
        {"1.999999999999t", 2048 * GIB - 1100},
        {"9223372036854775807", INT64_MAX},
    };

    for (size_t i = 0; i < PP_COUNT_OF(examples); i++)
        expect(pp_parse_size, examples[i].text, 0, examples[i].value);
    expect_all(pp_parse_size, PARAMS("64m", "64M", "64MB", "64mb", "64 MiB", "64Mi", " 64m\r\n"), 0,
               64 * MIB);
    expect_all(pp_parse_size, PARAMS("unlimited", "Unlimited", "infinity", "-1"), 0, UINT64_MAX);
}

TEST(doubtful_sizes_are_refused)
{
    expect_all(pp_parse_size,
               PARAMS("", "k", ".", "0x", "abc", "12x", "1,5G", "4,096", "4.096", "4 096", "1e6",
                      "-2", "-1k", "1kk", "1k2", "64 Mbit", "1..5g", "50%"),
               -EINVAL, UNTOUCHED);
    expect_all(pp_parse_size,
               PARAMS("9223372036854775808", "18446744073709551617", "8192p", "0xffffffffffffffff"),
               -ERANGE, UNTOUCHED);
}

TEST(counts_have_multipliers_but_no_bytes)
{
    expect_all(pp_parse_count, PARAMS("4096", "4k", "4 K"), 0, 4096);
    expect_all(pp_parse_count, PARAMS("4kb", "4b", "1.5", "-3"), -EINVAL, UNTOUCHED);
}

TEST(percentages_are_in_millionths)
{
    expect_all(pp_parse_percent, PARAMS("12.5%", "12.5", " 12.50 % "), 0, 125000);
    expect_all(pp_parse_percent, PARAMS("0", "0%", "0.0"), 0, 0);
    expect(pp_parse_percent, "0.5%", 0, 5000);
    expect(pp_parse_percent, "100%", 0, 1000000);
    expect_all(pp_parse_percent, PARAMS("0.125", "1/8", "12,5%", "-5%", "%", "5m"), -EINVAL,
               UNTOUCHED);
    expect_all(pp_parse_percent, PARAMS("101", "100.1%"), -ERANGE, UNTOUCHED);
}

static int parse_bool(const char *text, uint64_t *value)
{
    bool flag = false;
    int error = pp_parse_bool(text, &flag);

    if (!error)
        *value = flag;
    return error;
}

TEST(booleans_take_the_usual_words)
{
    expect_all(parse_bool, PARAMS("1", "2", "TRUE", "t", "Yes", "y", "on", "Enabled"), 0, 1);
    expect_all(parse_bool, PARAMS("0", "00", "False", "F", "NO", "n", "Off", "disabled"), 0, 0);
    expect_all(parse_bool, PARAMS("", "tru", "yes!", "0.5", "1k", "-"), -EINVAL, UNTOUCHED);
}

static const char *guess(const char *typed)
{
    struct pp_guess guess = pp_guess_start(pp_span_of(typed));

    pp_guess_offer(&guess, "grdma");
    pp_guess_offer(&guess, "rdma");
    pp_guess_offer(&guess, "dmabuf");
    return guess.best ? guess.best : "nothing";
}

TEST(the_nearest_word_is_guessed)
{
    assert_string_equal(guess("rmda"), "rdma");
    assert_string_equal(guess("GRDM"), "grdma");
    assert_string_equal(guess("dmabu"), "dmabuf");
    assert_string_equal(guess("hugepage"), "nothing");
    assert_string_equal(guess(""), "nothing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(doubtful_sizes_are_refused),
        cmocka_unit_test(counts_have_multipliers_but_no_bytes),
        cmocka_unit_test(percentages_are_in_millionths),
        cmocka_unit_test(booleans_take_the_usual_words),
        cmocka_unit_test(the_nearest_word_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
