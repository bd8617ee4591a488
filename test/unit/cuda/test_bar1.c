/* SPDX-License-Identifier: BSD-3-Clause */
/* The size of BAR1, from made-up files in the kernel's format. None is a recording of a GPU. */
#include "mca/kind/cuda/bar1.h"
#include "test/fixtures/machines/machine.h"
#include "test/support/testing.h"

#define UNUSED "0x0000000000000000 0x0000000000000000 0x0000000000000000\n"
#define REGISTERS "0x00000000de000000 0x00000000deffffff 0x0000000000040200\n"
#define WINDOW_256M "0x00000000c0000000 0x00000000cfffffff 0x000000000014220c\n"
#define WINDOW_128G "0x0000084000000000 0x0000085fffffffff 0x000000000014220c\n"
#define WINDOW_32M "0x00000000d0000000 0x00000000d1ffffff 0x000000000014220c\n"

static uint64_t size_with(const char *regions)
{
    struct pp_process process = machine_new();

    machine_put("/sys/bus/pci/devices/0000:3b:00.0/resource", regions);
    return pp_cuda_bar1_size(process.root, "0000:3B:00.0");
}

TEST(it_is_the_largest_region_wherever_that_stands)
{
    assert_int_equal(size_with(REGISTERS WINDOW_256M UNUSED WINDOW_32M UNUSED UNUSED), 256 * MIB);
    assert_int_equal(size_with(REGISTERS UNUSED WINDOW_128G UNUSED WINDOW_32M UNUSED), 128 * GIB);
}

TEST(the_regions_of_virtual_functions_do_not_count)
{
    assert_int_equal(
        size_with(REGISTERS WINDOW_256M UNUSED WINDOW_32M UNUSED UNUSED UNUSED WINDOW_128G),
        256 * MIB);
}

TEST(without_a_usable_file_it_is_not_known)
{
    assert_int_equal(size_with(""), 0);
    assert_int_equal(size_with("nonsense\n"), 0);
    assert_int_equal(size_with(UNUSED UNUSED), 0);
    assert_int_equal(pp_cuda_bar1_size(machine_new().root, "0000:3B:00.0"), 0);
    assert_int_equal(pp_cuda_bar1_size(machine_new().root, ""), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_the_largest_region_wherever_that_stands),
        cmocka_unit_test(the_regions_of_virtual_functions_do_not_count),
        cmocka_unit_test(without_a_usable_file_it_is_not_known),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
