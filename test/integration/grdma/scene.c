/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/grdma/scene.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_CHILDREN 128

struct scene scene;
static pid_t children[MAX_CHILDREN];
static unsigned files_seen;
/* Process ids come round again, so an older segment may bear the id of one of our children. */
static time_t began;

static void keep_warning(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context;
    if (level == PINPOOL_LOG_WARNING && strncmp(message, "grdma:", 6) == 0) {
        (void)snprintf(scene.last_warning, sizeof scene.last_warning, "%s", message);
        scene.warnings++;
    }
}

int scene_set_up(void **state)
{
    (void)state;
    scene = (struct scene){.directory = "/dev/shm/grdma-test-XXXXXX"};
    began = time(NULL) - 1;
    if (!mkdtemp(scene.directory))
        return -1;
    (void)snprintf(scene.directory_param, sizeof scene.directory_param, "mpool_grdma_directory=%s",
                   scene.directory);
    pinpool_set_log_handler(keep_warning, NULL);
    return 0;
}

int scene_tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < MAX_CHILDREN; i++) {
        if (children[i] && kill(children[i], SIGKILL) == 0)
            scene_wait(children[i]);
    }
    unsigned left = scene_count_files();
    if (left)
        print_error("%u files were left in %s\n", left, scene.directory);
    scene_remove_files();
    return rmdir(scene.directory) == 0 && !left ? 0 : -1;
}

static int count_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)path, (void)status, (void)type;
    files_seen += place->level > 0;
    return 0;
}

unsigned scene_count_files(void)
{
    files_seen = 0;
    nftw(scene.directory, count_file, 4, FTW_PHYS);
    return files_seen;
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

void scene_remove_files(void)
{
    nftw(scene.directory, remove_file, 4, FTW_PHYS | FTW_DEPTH);
}

unsigned scene_count_segments(pid_t maker)
{
    struct shm_info usage;
    struct shmid_ds status;
    unsigned count = 0;

    for (int index = shmctl(0, SHM_INFO, (struct shmid_ds *)&usage); index >= 0; index--)
        count += shmctl(index, SHM_STAT, &status) >= 0 && status.shm_cpid == maker &&
                 status.shm_perm.cuid == geteuid() && status.shm_ctime >= began;
    return count;
}

static void replace_child(pid_t from, pid_t to)
{
    for (size_t i = 0; i < MAX_CHILDREN; i++) {
        if (children[i] == from) {
            children[i] = to;
            return;
        }
    }
    fail_msg("no place for child %d", (int)(from + to));
}

pid_t scene_fork(void)
{
    static const int caught_by_cmocka[] = {SIGBUS, SIGSEGV, SIGILL, SIGFPE, SIGSYS};

    (void)fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child) {
        replace_child(0, child);
        return child;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i = 0; i < sizeof caught_by_cmocka / sizeof *caught_by_cmocka; i++)
        (void)signal(caught_by_cmocka[i], SIG_DFL);
    return 0;
}

int scene_wait(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    if (!WIFSTOPPED(status))
        replace_child(child, 0);
    return status;
}

void scene_kill(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(scene_wait(child), SIGKILL);
}

void scene_stop(pid_t child)
{
    int status;

    kill(child, SIGSTOP);
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
}

void scene_child_fail(const char *condition, int line)
{
    (void)fprintf(stderr, "# child, line %d: not so: %s (%s)\n", line, condition,
                  pinpool_last_error());
    _exit(1);
}
