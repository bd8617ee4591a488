/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/program.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"
#define OUR_CLASS (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32)

static bool is_executable(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

/* An empty entry of PATH is the working directory. */
static bool find(const char *name, char path[PATH_MAX], struct stat *status)
{
    const char *list = strchr(name, '/') ? "" : getenv("PATH");

    for (list = list ? list : DEFAULT_PATH;; list++) {
        int length = (int)strcspn(list, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, list, length ? "/" : "", name) <
                PATH_MAX &&
            is_executable(path, status))
            return true;
        list += length;
        if (!*list)
            return false;
    }
}

/* What the headers of a program's file say. */
struct headers {
    bool is_elf, is_our_class, names_a_loader, has_go_note;
};

/* Go's linker leaves its build id in a note whose owner is "Go". */
static bool has_go_note(int fd, const ElfW(Phdr) * segment)
{
    static const struct {
        ElfW(Word) type;
        char owner[4];
    } build_id = {4, "Go"};
    char notes[1024];
    ssize_t length =
        pread(fd, notes, MIN(sizeof notes, segment->p_filesz), (off_t)segment->p_offset);

    return length > 0 && memmem(notes, (size_t)length, &build_id, sizeof build_id);
}

static struct headers read_headers(const char *path)
{
    struct headers found = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;

    if (fd < 0)
        return found;
    found.is_elf = read(fd, &header, sizeof header) == sizeof header &&
                   memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    found.is_our_class = found.is_elf && header.e_ident[EI_CLASS] == OUR_CLASS;
    for (size_t i = 0; found.is_our_class && i < header.e_phnum; i++) {
        off_t place = (off_t)(header.e_phoff + i * header.e_phentsize);
        if (pread(fd, &segment, sizeof segment, place) != sizeof segment)
            break;
        found.names_a_loader |= segment.p_type == PT_INTERP;
        found.has_go_note |= segment.p_type == PT_NOTE && has_go_note(fd, &segment);
    }
    close(fd);
    return found;
}

const char *pp_run_obstacle(const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    if (!find(name, path, &status))
        return NULL;
    if (status.st_mode & S_ISUID)
        return "is set-user-ID, and the loader ignores preloads when the user changes";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
        return "is set-group-ID, and the loader ignores preloads when the group changes";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so the loader ignores preloads";
    const struct headers headers = read_headers(path);
    if (!headers.is_elf || headers.names_a_loader)
        return NULL;
    return headers.is_our_class ? "is statically linked" : "is built for another word size";
}

bool pp_run_is_go(const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    return find(name, path, &status) && read_headers(path).has_go_note;
}
