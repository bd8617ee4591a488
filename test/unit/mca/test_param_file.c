/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"
#include "test/unit/mca/fixture.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static void expect_text(const char *const *files, const char *text)
{
    for (; *files; files++) {
        write_user_file(*files);
        assert_ok(open_mca(NULL));
        if (strcmp(pp_mca_param(mca, "text")->text, text) != 0)
            fail_msg("\"%s\" gave \"%s\"", *files, pp_mca_param(mca, "text")->text);
    }
    assert_string_equal(logged, "");
}

static const char *refusal_of_file(const char *contents)
{
    write_user_file(contents);
    return refusal_of(NULL);
}

TEST(names_are_read_as_people_type_them)
{
    expect_text(PARAMS("text=a b", " \ttext\t=  a b \n", "TEXT = a b", "text: a b",
                       "OMPI_MCA_text = a b", "export PINPOOL_MCA_text='a b'", "--mca text a b",
                       "-mca text \"a b\"", "text = old\ntext = a b"),
                "a b");
}

TEST(what_editors_add_is_ignored)
{
    expect_text(PARAMS("\xef\xbb\xbftext = z", "size = 1\r\ntext = z\r\n", "size = 1\rtext = z\r",
                       "text\xc2\xa0=\xc2\xa0z\xe2\x80\x8b", "text = \xe2\x80\x9cz\xe2\x80\x9d",
                       "# caf\xe9\ntext = z"),
                "z");
}

TEST(comments_go_anywhere)
{
    expect_text(PARAMS("text = z # y", "text = z# y", "text = 'z' # it's", "text = z // y",
                       "text = z;", "text = z ; y", "text = z /* y */", "/* y */ text = z",
                       "text = z\n# text = y\n; text = y\n// text = y\n/*\ntext = y\n*/"),
                "z");
    expect_text(PARAMS("text = \"/a//b #;\" # c"), "/a//b #;");
    expect_text(PARAMS("text = /a//b"), "/a//b");
    expect_text(PARAMS("text = y\ntext =", "text = y\ntext = # z", "text = y\ntext = ''"), "");
}

TEST(a_broken_line_is_named)
{
    assert_contains(refusal_of_file("\r\n\r\nsize 1\r\n"), "conf:3: expected name = value");
    assert_contains(refusal_of_file("[pinpool]"), "\"[pinpool]\"");
    assert_contains(refusal_of_file("= 1"), "conf:1: expected");
    assert_contains(refusal_of_file("text = \"a"), "quote is not closed");
    assert_contains(refusal_of_file("text = \"a\" b"), "text follows the value");
    assert_contains(refusal_of_file("size = 1; count = 2"), "a line holds one setting");
    assert_contains(refusal_of_file("\n/* a\nsize = 1"), "conf:2: a /* comment is not closed");
    assert_contains(refusal_of_file("\nsize = lots"), "conf:2) is not valid");
    assert_contains(refusal_of_file("param_files = x"), "cannot be set in a file");
}

TEST(what_is_no_parameter_file_is_refused_at_once)
{
    char fifo[PATH_MAX];

    write_file("wide",
               "\xff\xfe"
               "s\0i\0",
               6);
    assert_contains(refusal_of(PARAMS("param_files=~/wide")), "UTF-16");
    assert_contains(refusal_of(PARAMS("param_files=~/.pinpool")), "not a regular file");
    (void)snprintf(fifo, sizeof fifo, "%s/fifo", getenv("HOME"));
    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_contains(refusal_of(PARAMS("param_files=~/fifo")), "not a regular file");
    assert_contains(refusal_of(PARAMS("param_files=/dev/zero")), "limit of 256 KiB");
    assert_ok(open_mca(PARAMS("param_files=/dev/null")));
}

TEST(the_size_limit_is_exact)
{
    static char blank[PP_PARAM_FILE_MAX + 1];

    memset(blank, '\n', sizeof blank);
    write_file("big", blank, PP_PARAM_FILE_MAX);
    assert_ok(open_mca(PARAMS("param_files=~/big")));
    write_file("big", blank, sizeof blank);
    assert_contains(refusal_of(PARAMS("param_files=~/big")), "larger than the limit");
}

TEST(too_many_files_are_refused)
{
    char setting[512] = "param_files=";

    for (int i = 0; i < 17; i++)
        memcpy(setting + strlen(setting), "/dev/null:", sizeof "/dev/null:");
    assert_contains(refusal_of(PARAMS(setting)), "more than the limit of 16 files");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MCA_TEST(names_are_read_as_people_type_them),
        MCA_TEST(what_editors_add_is_ignored),
        MCA_TEST(comments_go_anywhere),
        MCA_TEST(a_broken_line_is_named),
        MCA_TEST(what_is_no_parameter_file_is_refused_at_once),
        MCA_TEST(the_size_limit_is_exact),
        MCA_TEST(too_many_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
