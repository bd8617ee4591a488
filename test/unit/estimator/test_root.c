/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/machine.h"
#include "test/fixtures/machines/machine.h"
#include "test/support/testing.h"

#include <unistd.h>

static int number_at(struct pp_process process, const char *path)
{
    uint64_t number;
    int error = pp_root_read_number(process.root, &number, "%s", path);

    return error ? error : (int)number;
}

static void put_link(const char *path, const char *target)
{
    assert_int_equal(symlink(target, machine_path(path)), 0);
}

TEST(links_are_followed_within_the_recording)
{
    struct pp_process process = machine_new();

    machine_put("/sys/devices/card/size", "7\n");
    put_link("/sys/class/relative", "../devices/card");
    put_link("/sys/class/absolute", "/sys/devices/card");
    put_link("/sys/class/too-far-up", "../../../../../sys/devices/./card/");
    assert_int_equal(number_at(process, "/sys/class/relative/size"), 7);
    assert_int_equal(number_at(process, "/sys/class/absolute/size"), 7);
    assert_int_equal(number_at(process, "/sys/class/too-far-up/size"), 7);
    assert_int_equal(number_at(process, "/sys/class/absolute/../card/size"), 7);
}

TEST(nothing_leads_out_of_the_recording)
{
    struct pp_process process = machine_new();

    assert_true(number_at((struct pp_process){&pp_live_root, 0}, "/proc/sys/kernel/pid_max") > 0);
    put_link("/absolute", "/proc/sys");
    put_link("/relative", "../../../../../../../../proc/sys");
    assert_int_equal(number_at(process, "/absolute/kernel/pid_max"), -ENOENT);
    assert_int_equal(number_at(process, "/relative/kernel/pid_max"), -ENOENT);
    assert_int_equal(number_at(process, "/../../../../../../proc/sys/kernel/pid_max"), -ENOENT);
}

TEST(odd_files_are_refused_at_once)
{
    struct pp_process process = machine_new();

    put_link("/loop", "loop");
    assert_int_equal(mkfifo(machine_path("/fifo"), 0600), 0);
    machine_put("/folder/huge", "1");
    assert_int_equal(truncate(machine_path("/folder/huge"), (off_t)GIB), 0);
    assert_int_equal(number_at(process, "/loop"), -ELOOP);
    assert_int_equal(number_at(process, "/fifo"), -EMEDIUMTYPE);
    assert_int_equal(number_at(process, "/folder"), -EMEDIUMTYPE);
    assert_int_equal(number_at(process, "/folder/huge"), -EFBIG);
}

TEST(only_a_whole_number_is_a_number)
{
    static const char *const texts[] = {"", "\n", "-1", "12x", "1 2", "1f", "18446744073709551616"};
    struct pp_process process = machine_new();

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        machine_put("/number", texts[i]);
        assert_int_equal(number_at(process, "/number"), -EBADMSG);
    }
}

TEST(a_folder_is_listed_in_byte_order)
{
    struct pp_process process = machine_new();
    struct pp_names names;

    machine_put("/d/b", "");
    machine_put("/d/.hidden", "");
    machine_put("/d/a", "");
    machine_put("/d/Z", "");
    assert_int_equal(pp_root_list(process.root, "/d", &names), 0);
    assert_int_equal(names.count, 3);
    assert_string_equal(names.items[0], "Z");
    assert_string_equal(names.items[2], "b");
    pp_names_free(&names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_are_followed_within_the_recording),
        cmocka_unit_test(nothing_leads_out_of_the_recording),
        cmocka_unit_test(odd_files_are_refused_at_once),
        cmocka_unit_test(only_a_whole_number_is_a_number),
        cmocka_unit_test(a_folder_is_listed_in_byte_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
