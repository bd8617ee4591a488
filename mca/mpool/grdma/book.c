/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/book.h"

#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool could_be_a_book(int segment, struct shmid_ds *status)
{
    return shmctl(segment, IPC_STAT, status) == 0 && status->shm_segsz == sizeof(struct pp_book) &&
           status->shm_perm.uid == geteuid() && status->shm_perm.cuid == geteuid() &&
           (status->shm_perm.mode & 0777) == 0600;
}

/* NULL, with errno set, on failure. */
static struct pp_book *attach(int segment, int flags)
{
    void *book = shmat(segment, NULL, flags);

    if (book == (void *)-1)
        return NULL;
    madvise(book, sizeof(struct pp_book), MADV_DONTFORK);
    return book;
}

static int fail_on(const char *action, int error)
{
    return pp_fail(-error, "cannot %s System V shared memory for the ledger: %s", action,
                   strerror(error));
}

int pp_book_make(struct pp_label *label, struct pp_book **book)
{
    int segment = shmget(label->key, sizeof **book, IPC_CREAT | IPC_EXCL | 0600);

    if (segment < 0) {
        int error = fail_on("make", errno);
        return error == -EEXIST ? -EAGAIN : error; /* the next try has another key */
    }
    struct pp_book *made = attach(segment, 0);
    int error = errno;
    /* Linux lets others attach a segment that is marked for removal. */
    if (shmctl(segment, IPC_RMID, NULL) != 0) {
        error = errno;
        pp_book_detach(made);
        return fail_on("give up", error);
    }
    if (!made)
        return fail_on("attach", error);
    made->nonce = label->nonce;
    label->segment = segment;
    *book = made;
    return 0;
}

/* In another IPC namespace the id may name any segment, hence the checks before and after. */
int pp_book_attach(const struct pp_label *label, bool read_only, struct pp_book **book)
{
    struct shmid_ds status;

    if (could_be_a_book((int)label->segment, &status)) {
        struct pp_book *found = attach((int)label->segment, read_only ? SHM_RDONLY : 0);
        if (!found && errno != EINVAL && errno != EIDRM)
            return fail_on("attach", errno);
        if (found && found->nonce == label->nonce) {
            *book = found;
            return 0;
        }
        pp_book_detach(found);
    }
    return pp_fail(-EIDRM, "the ledger's shared memory is damaged, or in another IPC namespace");
}

void pp_book_detach(struct pp_book *book)
{
    if (book)
        shmdt(book);
}

void pp_book_remove_unfinished(const struct pp_label *label)
{
    struct shmid_ds status;

    if (label->segment >= 0 || label->key == IPC_PRIVATE)
        return;
    int segment = shmget(label->key, 0, 0);
    if (segment >= 0 && could_be_a_book(segment, &status))
        shmctl(segment, IPC_RMID, NULL);
}

static void raise_extent(struct pp_book *book, uint64_t extent)
{
    uint64_t found = book->extent;

    while (found < extent && !atomic_compare_exchange_weak(&book->extent, &found, extent))
        ;
}

/* The seal comes last, so a slot counts only once it is whole. */
uint64_t pp_book_move_in(struct pp_book *book, unsigned slot, const struct pp_tenant *tenant)
{
    struct pp_slot *own = &book->slots[slot];
    uint64_t seal = pp_ledger_checksum(tenant, sizeof *tenant);
    uint64_t words[PP_TENANT_WORDS];

    own->seal = 0;
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++) {
        own->used[unit] = own->drawn[unit] = own->awaited[unit] = 0;
        own->mailbox.needed[unit] = own->mailbox.wished[unit] = 0;
    }
    own->mailbox.answered = own->mailbox.overdue = own->mailbox.rung;
    own->mailbox.ran_dry = false;
    memcpy(words, tenant, sizeof words);
    for (size_t i = 0; i < PP_TENANT_WORDS; i++)
        own->tenant[i] = words[i];
    raise_extent(book, slot + 1);
    own->seal = seal;
    return seal;
}

void pp_book_vacate(struct pp_book *book, unsigned slot)
{
    book->slots[slot].seal = 0;
    pp_book_wake_all(book);
}

void pp_book_wait(struct pp_book *book, uint32_t seen, uint64_t nanoseconds)
{
    const struct timespec timeout = {(time_t)(nanoseconds / PP_NS_PER_SECOND),
                                     (long)(nanoseconds % PP_NS_PER_SECOND)};

    syscall(SYS_futex, &book->answers, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

void pp_book_wake_all(struct pp_book *book)
{
    book->answers++;
    syscall(SYS_futex, &book->answers, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
