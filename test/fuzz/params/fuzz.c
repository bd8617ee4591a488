/* SPDX-License-Identifier: BSD-3-Clause */
/* The input as a parameter file, and as an entry of pinpool_open's params. */
#include "test/fuzz/fuzz.h"

#include "mca/base/internal.h"
#include "mca/mpool/base/catalog.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static void check_message(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level;
    FUZZ_REQUIRE(*message && !strpbrk(message, "\033\r\n"));
}

static void try_open(const char *first, const char *second)
{
    struct pp_component_list pins;
    struct pp_mca *mca;
    int error = pp_mca_open(&pp_catalog, (const char *const[]){first, second, NULL}, &mca);

    if (error) {
        FUZZ_REQUIRE(error == -EINVAL);
        check_message(NULL, PINPOOL_LOG_ERROR, pinpool_last_error());
        return;
    }
    pp_mca_select(mca, "pin", &pins);
    FUZZ_REQUIRE(pins.count > 0);
    FUZZ_REQUIRE(pp_mca_number(mca, "mpool_base_reserve") <= 1000000);
    pp_mca_close(mca);
}

static void try_as_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("parameters", MFD_CLOEXEC);
    char setting[64];

    FUZZ_REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    (void)snprintf(setting, sizeof setting, PP_PARAM_FILES "=/proc/self/fd/%d", fd);
    try_open(setting, PP_COMPONENT_PATH "=");
    close(fd);
}

/* The input must never choose a file to read or code to load. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);

    pinpool_set_log_handler(check_message, NULL);
    try_as_file(data, size);
    if (!strcasestr(text, PP_COMPONENT_PATH))
        try_open(text, PP_PARAM_FILES "=none");
    free(text);
    return 0;
}
