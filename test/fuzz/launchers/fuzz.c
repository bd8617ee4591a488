/* SPDX-License-Identifier: BSD-3-Clause */
/* An environment, with newlines for its zero bytes. It is also the file /nodes, for PBS. */
#include "test/fuzz/fuzz.h"
#include "opal/sys/launcher.h"
#include "test/fixtures/machines/machine.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pp_process process;
    char *text = fuzz_text(data, size);
    struct pp_launch launch;

    if (!process.root) {
        process = machine_new();
        machine_put("/proc/sys/kernel/hostname", "n1\n");
    }
    machine_put_bytes("/nodes", text, size);
    for (char *end = text; (end = memchr(end, '\n', size - (size_t)(end - text)));)
        *end = '\0';
    machine_put_bytes("/proc/self/environ", text, size);
    pp_launcher_detect(process, &launch);
    FUZZ_REQUIRE(launch.local_size.known == (launch.local_size.value > 0));
    FUZZ_REQUIRE(launch.local_size.value <= PP_LOCAL_SIZE_MAX && launch.local_size.origin[0]);
    free(text);
    return 0;
}
