/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stands in for the processes that wrote a fixture, while a command runs, and exits as that does.
 *
 *   stand_in counters FILE COMMAND...
 *   stand_in ledger HEADER SEGMENT FOLDER COMMAND...
 *
 * SEGMENT is the start of a ledger's segment, and is overwritten with what the command left there.
 * Each member in it is present, but never answers.
 *
 * The numbers here come from docs/formats.md and not from the library's headers, so that a change
 * to those cannot change both sides of a test.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BROKEN 125

#define COUNTERS_SIZE 262144
#define COUNTERS_PID 16

#define HEADER_SIZE 256
#define HEADER_SEGMENT_ID 16
#define HEADER_CHECKSUM 248
#define FIRST_SLOT 128
#define SLOT_SIZE 320
#define SEGMENT_SIZE (FIRST_SLOT + 1024 * SLOT_SIZE)

static void must(bool succeeded, const char *what)
{
    if (!succeeded)
        err(BROKEN, "%s", what);
}

static size_t load(const char *path, void *bytes, size_t room)
{
    int fd = open(path, O_RDONLY);

    must(fd >= 0, path);
    ssize_t size = read(fd, bytes, room);
    must(size > 0, path);
    close(fd);
    return (size_t)size;
}

static void store(int fd, const void *bytes, size_t size)
{
    must(fd >= 0 && write(fd, bytes, size) == (ssize_t)size, "write");
}

static uint64_t number_at(const unsigned char *place)
{
    uint64_t number;

    memcpy(&number, place, sizeof number);
    return number;
}

static void set_number(unsigned char *place, uint64_t number)
{
    memcpy(place, &number, sizeof number);
}

static int run(char **command)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        execvp(command[0], command);
        err(BROKEN, "%s", command[0]);
    }
    must(child > 0 && waitpid(child, &status, 0) == child, "fork");
    return WIFEXITED(status) ? WEXITSTATUS(status) : BROKEN;
}

/* Only the writer's pid is replaced. */
static int publish_counters(const char *path, char **command)
{
    static unsigned char counters[COUNTERS_SIZE];
    int fd = memfd_create("pinpool-counters", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    load(path, counters, sizeof counters);
    set_number(counters + COUNTERS_PID, (uint64_t)getpid());
    store(fd, counters, sizeof counters);
    must(fchmod(fd, 0400) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK) == 0, "seal");
    return run(command);
}

static uint64_t checksum_of(const unsigned char *header)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < HEADER_CHECKSUM; i++)
        hash = (hash ^ header[i]) * UINT64_C(0x100000001b3);
    return hash | 1;
}

/* Only the segment's id is replaced, and with it the checksum. */
static int write_header(const char *path, int folder, int segment_id)
{
    unsigned char header[HEADER_SIZE] = {0};
    int fd = openat(folder, "ledger", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    load(path, header, sizeof header);
    if (number_at(header + HEADER_CHECKSUM) != checksum_of(header))
        errx(BROKEN, "%s has a wrong checksum", path);
    set_number(header + HEADER_SEGMENT_ID, (uint64_t)segment_id);
    set_number(header + HEADER_CHECKSUM, checksum_of(header));
    store(fd, header, sizeof header);
    return fd;
}

static void lock_byte(int header, short type, size_t byte)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};

    must(fcntl(header, F_OFD_SETLK, &lock) == 0, "lock");
}

static void be_member(int folder, int header, size_t slot)
{
    char bell[32];

    (void)snprintf(bell, sizeof bell, "bell-%zu", slot);
    must(mkfifoat(folder, bell, 0600) == 0 && openat(folder, bell, O_RDWR | O_CLOEXEC) >= 0, bell);
    lock_byte(header, F_RDLCK, 0);
    lock_byte(header, F_WRLCK, 1 + slot);
}

static int keep_ledger(const char *header_path, const char *segment_path, const char *folder_path,
                       char **command)
{
    int id = shmget(IPC_PRIVATE, SEGMENT_SIZE, 0600);
    unsigned char *segment = shmat(id, NULL, 0);

    must(shmctl(id, IPC_RMID, NULL) == 0 && segment != (void *)-1, "System V shared memory");
    must(mkdir(folder_path, 0700) == 0, folder_path);
    size_t size = load(segment_path, segment, SEGMENT_SIZE);
    int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int header = write_header(header_path, folder, id);

    for (size_t slot = 0; FIRST_SLOT + slot * SLOT_SIZE < size; slot++)
        if (number_at(segment + FIRST_SLOT + slot * SLOT_SIZE))
            be_member(folder, header, slot);
    int status = run(command);
    store(open(segment_path, O_WRONLY), segment, size);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 3 && strcmp(argv[1], "counters") == 0)
        return publish_counters(argv[2], argv + 3);
    if (argc > 5 && strcmp(argv[1], "ledger") == 0)
        return keep_ledger(argv[2], argv[3], argv[4], argv + 5);
    errx(BROKEN, "usage: counters FILE COMMAND... | ledger HEADER SEGMENT FOLDER COMMAND...");
}
