/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/stress/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static bool change(int memory, unsigned char page)
{
    off_t size = getpagesize();

    if (page < FILE_PAGES)
        return fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page * size, size) ==
               0;
    return ftruncate(memory, page % FILE_PAGES * size) == 0 &&
           ftruncate(memory, FILE_PAGES * size) == 0;
}

static _Noreturn void serve(int memory, int socket)
{
    for (unsigned char page; read(socket, &page, 1) == 1;) {
        if (!change(memory, page) || write(socket, &page, 1) != 1)
            _exit(1);
    }
    _exit(0);
}

bool file_open(struct file *file)
{
    int memory = memfd_create("stress", 0);
    int ends[2];

    file->length = FILE_PAGES * (size_t)getpagesize();
    if (ftruncate(memory, (off_t)file->length) != 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return false;
    pid_t peer = fork();
    close(ends[peer != 0]);
    if (peer == 0)
        serve(memory, ends[1]);
    file->to_peer = ends[0];
    file->base = mmap(NULL, file->length, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    close(memory);
    return peer > 0 && file->base != MAP_FAILED;
}

bool file_change(const struct file *file, unsigned char page)
{
    return write(file->to_peer, &page, 1) == 1 && read(file->to_peer, &page, 1) == 1;
}
