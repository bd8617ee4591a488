/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms of shared files, and those in which the process makes no mapping call at all. */
#include "test/integration/monitor/forms.h"

#include <fcntl.h>
#include <liburing.h>
#include <sys/wait.h>

static int file = -1;

static char *map_file(char *place, int flags)
{
    close(file);
    file = memfd_create("form", MFD_CLOEXEC);
    if (ftruncate(file, (off_t)LENGTH) != 0)
        return NULL;
    return mmap(place, LENGTH, READ_WRITE, flags, file, 0) == place ? place : NULL;
}

static char *prepare_shared_file(char *place)
{
    return map_file(place, MAP_SHARED);
}

static char *prepare_private_file(char *place)
{
    return map_file(place, MAP_PRIVATE);
}

static char *prepare_file_over_static_data(char *place)
{
    static volatile char data[1 << 20] = {1};

    place = (char *)data + PAGE - (uintptr_t)data % PAGE;
    return map_file(place, MAP_PRIVATE | MAP_FIXED);
}

static bool truncate_file(char *buffer)
{
    (void)buffer;
    return ftruncate(file, 0) == 0 && ftruncate(file, (off_t)LENGTH) == 0;
}

static bool punch_hole(char *buffer)
{
    (void)buffer;
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)PAGE) == 0;
}

static bool in_child(bool (*change)(char *buffer), char *buffer)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0)
        _exit(!change(buffer));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool remove_page(char *buffer)
{
    return madvise(buffer, PAGE, MADV_REMOVE) == 0;
}

static bool remove_in_child(char *buffer)
{
    return in_child(remove_page, buffer);
}

static bool truncate_in_child(char *buffer)
{
    return in_child(truncate_file, buffer);
}

static bool punch_in_child(char *buffer)
{
    return in_child(punch_hole, buffer);
}

static bool advise_by_ring(char *buffer)
{
    struct io_uring ring;
    struct io_uring_cqe *completion;

    if (io_uring_queue_init(1, &ring, 0) != 0)
        return false;
    io_uring_prep_madvise(io_uring_get_sqe(&ring), buffer, (off_t)LENGTH, MADV_DONTNEED);
    bool done = io_uring_submit(&ring) == 1 && io_uring_wait_cqe(&ring, &completion) == 0 &&
                completion->res == 0;
    io_uring_queue_exit(&ring);
    return done;
}

const struct form file_forms[] = {
    {"madvise by io_uring", prepare_private, advise_by_ring, 0},
    {"truncating a shared file", prepare_shared_file, truncate_file, 0},
    {"truncating a privately mapped file", prepare_private_file, truncate_file, FORM_OPTIONAL},
    {"truncating one that lies over static data", prepare_file_over_static_data, truncate_file,
     FORM_OPTIONAL},
    {"punching a hole", prepare_shared_file, punch_hole, 0},
    {"truncating in another process", prepare_shared_file, truncate_in_child, 0},
    {"punching a hole in another process", prepare_shared_file, punch_in_child, 0},
    {"MADV_REMOVE in another process", prepare_shared_file, remove_in_child, 0},
    {0},
};
