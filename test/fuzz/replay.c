/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for libFuzzer: runs the target on the files named, or on the corpus of its folder. */
#include "test/fuzz/fuzz.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

static void replay(const char *path)
{
    FILE *file = fopen(path, "re");
    struct stat status;

    printf("# %s\n", path);
    (void)fflush(stdout);
    FUZZ_REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size ? size : 1);
    FUZZ_REQUIRE(data && fread(data, 1, size, file) == size);
    (void)fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

static void replay_corpus(const char *target)
{
    const char *srcdir = getenv("srcdir");
    char pattern[PATH_MAX];
    glob_t inputs;

    (void)snprintf(pattern, sizeof pattern, "%s/test/fuzz/%s/corpus/*", srcdir ? srcdir : "..",
                   target);
    FUZZ_REQUIRE(glob(pattern, 0, NULL, &inputs) == 0);
    for (size_t i = 0; i < inputs.gl_pathc; i++)
        replay(inputs.gl_pathv[i]);
    globfree(&inputs);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        replay(argv[i]);
    if (argc == 1)
        replay_corpus(basename(dirname(argv[0])));
    printf("ok 1 - every input keeps the target's invariants\n1..1\n");
    return 0;
}
