/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * check-gpu [STEP...]: the cuda kind on a real GPU, and questions that cuda.h does not answer. It
 * needs libcuda.so.1, but no CUDA toolkit and no RDMA card.
 *
 * Some questions do what is undefined, so each step has its own process and a deadline. This
 * process never loads the driver, which would not survive the fork.
 */
#include "test/gpu/steps.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECONDS_PER_STEP 30
#define EXIT_CANNOT_RUN 2

static const char *meaning_of(pp_cu_result result)
{
    if (result == PP_CUDA_ERROR_STUB_LIBRARY)
        return "this libcuda is the toolkit's stub, not a driver";
    if (result == PP_CUDA_ERROR_NO_DEVICE)
        return "the driver finds no GPU (see CUDA_VISIBLE_DEVICES)";
    return "the driver does not start (see nvidia-smi)";
}

static void start_cuda(void)
{
    if (!load_cuda(PP_LIBCUDA_SONAME)) {
        printf("  this needs an NVIDIA GPU and a driver for CUDA 11.7 or later: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    pp_cu_result result = cu.cuInit(0);
    if (result != PP_CUDA_SUCCESS) {
        printf("  %s: cuInit gave error %u\n", meaning_of(result), result);
        exit(EXIT_FAILURE);
    }
    use_gpu(0);
}

static void name_the_gpu(void)
{
    char name[256] = "";
    int device, version;

    MUST(cu.cuDeviceGet(&device, 0));
    MUST(cu.cuDeviceGetName(name, sizeof name - 1, device));
    MUST(cu.cuDriverGetVersion(&version));
    printf("  %s; driver for CUDA %d.%d\n", name, version / 1000, version % 1000 / 10);
}

static bool run(const struct step *step)
{
    int status;

    printf("%s: %s\n", step->name, step->title);
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_PER_STEP);
        start_cuda();
        step->run();
        exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) != child) {
        perror("  cannot run it");
        return false;
    }
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        printf("  it did not end within %d s\n", SECONDS_PER_STEP);
    else if (WIFSIGNALED(status))
        printf("  it crashed: %s\n", strsignal(WTERMSIG(status)));
    return status == 0;
}

static bool is_among(const char *name, char **names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static bool has_step(const struct step *steps, const char *name)
{
    while (steps->name && strcmp(steps->name, name) != 0)
        steps++;
    return steps->name;
}

static int usage(const char *unknown)
{
    printf("check-gpu: there is no step \"%s\". Name none, for all, or some of:\n", unknown);
    for (const struct step *step = trials; step->name; step++)
        printf("  %-14s %s\n", step->name, step->title);
    for (const struct step *step = questions; step->name; step++)
        printf("  %-14s %s\n", step->name, step->title);
    return EXIT_CANNOT_RUN;
}

struct tally {
    int good;
    int all;
};

static struct tally run_chosen(const struct step *steps, char **names, const char *if_bad)
{
    struct tally tally = {0};

    for (const struct step *step = steps; step->name; step++) {
        if (*names && !is_among(step->name, names))
            continue;
        tally.all++;
        if (run(step))
            tally.good++;
        else
            printf("  %s\n", if_bad);
    }
    return tally;
}

int main(__attribute__((unused)) int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    for (char **name = argv + 1; *name; name++) {
        if (!has_step(trials, *name) && !has_step(questions, *name))
            return usage(*name);
    }
    if (!run(&(struct step){"start", "the GPU", name_the_gpu})) {
        puts("check-gpu cannot run on this machine. Nothing was tested.");
        return EXIT_CANNOT_RUN;
    }
    struct tally passed = run_chosen(trials, argv + 1, "FAILED");
    struct tally answered = run_chosen(questions, argv + 1, "NOT ANSWERED");
    printf("check-gpu: %d of %d trials passed, and %d of %d questions were answered. No RDMA card "
           "was used.\n",
           passed.good, passed.all, answered.good, answered.all);
    return passed.good == passed.all ? EXIT_SUCCESS : EXIT_FAILURE;
}
