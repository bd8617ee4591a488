/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/folder.h"

#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LABEL_NAME "ledger"
#define BELL_PREFIX "bell-"
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define MAX_PLAIN_NAME 64
/* Whatever stands in the place of a file of ours, opening it must not wait or lead elsewhere. */
#define CAUTIOUSLY (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

struct pp_folder_prefix pp_folder_prefix(void)
{
    struct pp_folder_prefix prefix;

    (void)snprintf(prefix.text, sizeof prefix.text, "pinpool-%u-", (unsigned)geteuid());
    return prefix;
}

int pp_folder_of_name(struct pp_folder *folder, const char *directory, const char *name)
{
    folder->fd = folder->label_fd = -1;
    if (directory[0] != '/')
        return pp_fail(-EINVAL, "mpool_grdma_directory is \"%s\", not an absolute path", directory);
    if (snprintf(folder->path, sizeof folder->path, "%s/%s", directory, name) >=
        (int)sizeof folder->path)
        return pp_fail(-ENAMETOOLONG, "mpool_grdma_directory is too long");
    return 0;
}

/* A device's name is outside text. Of an odd one only the plain start is kept, and a checksum. */
int pp_folder_of_device(struct pp_folder *folder, const char *directory, const char *device)
{
    char name[sizeof(struct pp_folder_prefix) + MAX_PLAIN_NAME + 24];
    size_t plain = strspn(device, PLAIN_CHARACTERS);

    if (plain > MAX_PLAIN_NAME)
        plain = MAX_PLAIN_NAME;
    size_t length =
        (size_t)snprintf(name, sizeof name, "%s%.*s", pp_folder_prefix().text, (int)plain, device);
    if (device[plain])
        (void)snprintf(name + length, sizeof name - length, "+%016" PRIx64,
                       pp_ledger_checksum(device, strlen(device)));
    return pp_folder_of_name(folder, directory, name);
}

static int fail_on(const struct pp_folder *folder, const char *action, int error)
{
    return pp_fail(error, "cannot %s %s: %s", action, folder->path, strerror(-error));
}

static bool is_private(const struct stat *status, mode_t type)
{
    return (status->st_mode & S_IFMT) == type && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IRWXG | S_IRWXO)) && (type == S_IFDIR || status->st_nlink <= 1);
}

/* Opens the folder itself (S_IFDIR) or its label (S_IFREG). */
static int open_private(const struct pp_folder *folder, mode_t type, int flags)
{
    const char *name = type == S_IFDIR ? folder->path : LABEL_NAME;
    int fd = pp_fork_own_fd(openat(folder->fd, name, flags | CAUTIOUSLY, 0600));
    struct stat status;

    if (fd < 0 && fd != -ELOOP && fd != -ENOTDIR)
        return fail_on(folder, type == S_IFDIR ? "open" : "open the ledger in", fd);
    if (fd >= 0 && fstat(fd, &status) == 0 && is_private(&status, type))
        return fd;
    pp_fork_close_fd(fd);
    return pp_fail(-EPERM, "%s%s is a link, of the wrong kind, or not private to this user",
                   folder->path, type == S_IFDIR ? "" : "/" LABEL_NAME);
}

static int open_both(struct pp_folder *folder, int label_flags)
{
    folder->fd = open_private(folder, S_IFDIR, O_RDONLY | O_DIRECTORY);
    if (folder->fd < 0)
        return folder->fd;
    folder->label_fd = open_private(folder, S_IFREG, label_flags);
    int error = folder->label_fd < 0 ? folder->label_fd : 0;
    if (error)
        pp_folder_close(folder);
    return error;
}

int pp_folder_open(struct pp_folder *folder)
{
    bool made = mkdir(folder->path, 0700) == 0;

    if (!made && errno != EEXIST)
        return fail_on(folder, "make", -errno);
    int error = open_both(folder, O_RDWR | O_CREAT);
    if (error && made)
        rmdir(folder->path);
    return error == -ENOENT ? -EAGAIN : error;
}

int pp_folder_open_read_only(struct pp_folder *folder)
{
    return open_both(folder, O_RDONLY);
}

void pp_folder_close(struct pp_folder *folder)
{
    pp_fork_close_fd(folder->label_fd);
    pp_fork_close_fd(folder->fd);
    folder->fd = folder->label_fd = -1;
}

bool pp_folder_is_current(const struct pp_folder *folder)
{
    struct stat opened;
    struct stat named;

    return fstat(folder->label_fd, &opened) == 0 &&
           fstatat(folder->fd, LABEL_NAME, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           opened.st_ino == named.st_ino;
}

/* Not readdir: closing a pool must work when no memory and no descriptor is to be had. */
void pp_folder_remove_bells(const struct pp_folder *folder)
{
    _Alignas(struct dirent64) char entries[2048];
    long size;

    lseek(folder->fd, 0, SEEK_SET);
    while ((size = syscall(SYS_getdents64, folder->fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            if (strncmp(entry->d_name, BELL_PREFIX, strlen(BELL_PREFIX)) == 0)
                unlinkat(folder->fd, entry->d_name, 0);
            at += entry->d_reclen;
        }
    }
}

/* Once the label is gone a newcomer may make another. Its folder then stays, being not empty. */
void pp_folder_remove(const struct pp_folder *folder)
{
    pp_folder_remove_bells(folder);
    unlinkat(folder->fd, LABEL_NAME, 0);
    rmdir(folder->path);
}

ssize_t pp_folder_read_label(const struct pp_folder *folder, struct pp_label *label)
{
    char beyond;
    const struct iovec parts[] = {{label, sizeof *label}, {&beyond, 1}};
    ssize_t size = preadv(folder->label_fd, parts, 2, 0);

    return size < 0 ? fail_on(folder, "read the ledger in", -errno) : size;
}

int pp_folder_write_label(const struct pp_folder *folder, const struct pp_label *label)
{
    struct rlimit file_size;
    int error = -EFBIG;

    /* Writing past this limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur >= sizeof *label) {
        ssize_t size = pwrite(folder->label_fd, label, sizeof *label, 0);
        if (size == sizeof *label)
            return 0;
        error = size < 0 ? -errno : -ENOSPC;
    }
    return fail_on(folder, "write the ledger in", error);
}

int pp_folder_lock(const struct pp_folder *folder, short type, off_t start, off_t length)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};

    if (fcntl(folder->label_fd, F_OFD_SETLK, &lock) == 0)
        return 0;
    return errno == EACCES ? -EAGAIN : -errno;
}

bool pp_folder_is_locked(const struct pp_folder *folder, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};

    return fcntl(folder->label_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

struct bell_name {
    char text[24];
};

static struct bell_name bell_name(unsigned slot)
{
    struct bell_name name;

    (void)snprintf(name.text, sizeof name.text, BELL_PREFIX "%u", slot);
    return name;
}

/* Both ends at once: the reader never sees a hang-up, and the writer never gets SIGPIPE. */
static int open_bell(const struct pp_folder *folder, unsigned slot)
{
    int fd = pp_fork_own_fd(openat(folder->fd, bell_name(slot).text, O_RDWR | CAUTIOUSLY));
    struct stat status;

    if (fd < 0 || (fstat(fd, &status) == 0 && is_private(&status, S_IFIFO)))
        return fd;
    pp_fork_close_fd(fd);
    return -EPERM;
}

static bool make_fifo(const struct pp_folder *folder, unsigned slot)
{
    return mkfifoat(folder->fd, bell_name(slot).text, 0600) == 0;
}

int pp_folder_make_bell(const struct pp_folder *folder, unsigned slot)
{
    bool made = make_fifo(folder, slot);

    if (!made && errno == EEXIST) {
        pp_folder_remove_bell(folder, slot);
        made = make_fifo(folder, slot);
    }
    int fd = made ? open_bell(folder, slot) : -errno;
    if (fd >= 0)
        return fd;
    pp_folder_remove_bell(folder, slot);
    return fail_on(folder, "make a doorbell in", fd);
}

void pp_folder_remove_bell(const struct pp_folder *folder, unsigned slot)
{
    unlinkat(folder->fd, bell_name(slot).text, 0);
}

bool pp_folder_ring(const struct pp_folder *folder, unsigned slot)
{
    int fd = open_bell(folder, slot);

    if (fd < 0)
        return false;
    /* A full FIFO is ringing already. */
    bool rung = write(fd, "", 1) == 1 || errno == EAGAIN;
    pp_fork_close_fd(fd);
    return rung;
}
