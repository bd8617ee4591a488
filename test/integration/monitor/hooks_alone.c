/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hooks with nothing above them, so that they can be cross-compiled and run under qemu-user,
 * which has no io_uring. The judge is a marker in the pages: if it has gone, that must have been
 * reported. It prints what is wrong.
 */
#include "mca/monitor/hooks/arch.h"
#include "mca/monitor/hooks/patch.h"
#include "test/integration/monitor/forms.h"

#include <errno.h>
#include <pinpool/component_monitor.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define MARKER 0x5a
#define FEWEST_FORMS 40 /* that drop the marker, counting each route */
#define DECOY_SIZE ((size_t)16 << 20)

extern const struct pinpool_monitor_component pinpool_monitor_hooks_component;
static const struct pinpool_monitor_component *const hooks = &pinpool_monitor_hooks_component;

static int failures;
#define EXPECT(condition) \
    ((condition) ? 0 : (failures++, printf("line %d: not %s\n", __LINE__, #condition)))

static char *_Atomic marked;
static atomic_bool was_reported;
static atomic_uint doubts;
static _Atomic uintptr_t last_noted;

static void report(uintptr_t start, uintptr_t end, enum pinpool_change change)
{
    uintptr_t buffer = (uintptr_t)marked;

    (void)change;
    if (start < end && start < buffer + LENGTH && buffer < end)
        was_reported = true;
    errno = EDOM;
    /* The receiver is free to use the vector registers. */
    volatile double noise = (double)start;
    noise = noise * 3 + 1;
}

static void note_private(struct pinpool_monitor_sink *sink, uintptr_t start, uintptr_t end)
{
    (void)sink, (void)end;
    last_noted = start;
}

static void doubt(struct pinpool_monitor_sink *sink)
{
    (void)sink;
    doubts++;
}

__attribute__((format(printf, 2, 3))) static int fail(int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    printf("the hooks did not start: ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    return error;
}

static atomic_bool done;
static atomic_uint rounds;
static int pipe_ends[2];

static void *keep_mapping(void *result)
{
    for (; !done; rounds++) {
        if (munmap(mmap(NULL, PAGE, READ_WRITE, ANONYMOUS, -1, 0), PAGE) != 0)
            result = MAP_FAILED;
    }
    return result;
}

static void *block_in_syscall(void *byte)
{
    return syscall(SYS_read, pipe_ends[0], byte, 1) == 1 ? NULL : MAP_FAILED;
}

static void await_rounds(void)
{
    for (unsigned seen = rounds; rounds - seen < 100;)
        usleep(100);
}

static bool ends_well(pthread_t thread)
{
    void *result;

    done = true;
    return pthread_join(thread, &result) == 0 && !result;
}

static void start_among_threads(void)
{
    static struct pinpool_monitor_sink sink = {
        .report = report, .doubt = doubt, .review = doubt, .note_private = note_private};
    pthread_t mapper;
    pthread_t blocked;
    char byte = 0;

    EXPECT(pipe(pipe_ends) == 0);
    pthread_create(&blocked, NULL, block_in_syscall, &byte);
    pthread_create(&mapper, NULL, keep_mapping, NULL);
    usleep(20000);
    await_rounds();
    EXPECT(hooks->start(&(struct pinpool_host){.fail = fail}, &sink) == 0);
    await_rounds();
    EXPECT(write(pipe_ends[1], "x", 1) == 1);
    EXPECT(ends_well(blocked) && byte == 'x');
    EXPECT(ends_well(mapper));
}

/* Returns whether the marker went. */
static bool try_form(const struct form *form, bool must_be_seen)
{
    char *buffer = form->prepare(fresh_place());
    bool is_gone = false;

    if (!buffer)
        return false;
    memset(buffer, MARKER, LENGTH);
    marked = buffer;
    was_reported = false;
    if (!form->change(buffer))
        return false;
    for (size_t offset = 0; offset < LENGTH; offset += PAGE)
        is_gone |= buffer[offset] != MARKER;
    if (is_gone && was_reported != must_be_seen) {
        printf("%s, by %s: %s\n", form->name, route_names[route], must_be_seen ? "unseen" : "seen");
        failures++;
    }
    return is_gone;
}

static void try_forms(void)
{
    int count = 0;

    for (const struct form *form = libc_forms; form->name; form++)
        count += try_form(form, true);
    for (route = VIA_LIBC; route < VIA_INLINE; route++) {
        for (const struct form *form = mapping_forms; form->name; form++)
            count += try_form(form, true);
    }
    EXPECT(count >= FEWEST_FORMS);
    open_route();
    EXPECT(try_form(&mapping_forms[0], false));
    route = VIA_LIBC;
}

static void check_errno(void)
{
    char *buffer = prepare_private(fresh_place());

    errno = EILSEQ;
    EXPECT(munmap(buffer, PAGE) == 0 && errno == EILSEQ);
    EXPECT(munmap(buffer + 1, PAGE) == -1 && errno == EINVAL);
    EXPECT(syscall(SYS_shmdt, buffer) == -1 && errno == EINVAL);
    EXPECT(syscall(100000) == -1 && errno == ENOSYS);
    EXPECT(syscall(SYS_getpid) == getpid());
}

static void check_notes(void)
{
    void *chosen = mmap(NULL, PAGE, READ_WRITE, ANONYMOUS, -1, 0);

    EXPECT(atomic_exchange(&last_noted, 0) == (uintptr_t)chosen);
    EXPECT(mmap(chosen, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == chosen && !last_noted);
    EXPECT(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) && !last_noted);
}

static void check_doubts(void)
{
    char *code = (char *)((uintptr_t)munmap & ~(PAGE - 1));

    EXPECT(doubts == 0 && mprotect(code, PAGE, READ_WRITE | PROT_EXEC) == 0);
    EXPECT(doubts == 1 && hooks->check());
    EXPECT(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    EXPECT(doubts == 2 && !hooks->check());
}

/* Makes munmap, and returns its floating-point argument, which the hook must have kept. */
typedef double (*unmap_fn)(void *start, size_t length, double kept);
#ifdef __aarch64__
static const uint32_t unmap_code[] = {0xd2801ae8, 0xd4000001, 0xd65f03c0};
#else
static const uint8_t unmap_code[] = {0xb8, SYS_munmap, 0, 0, 0, 0x0f, 0x05, 0xc3};
#endif

static _Atomic(unmap_fn) running_code;

static void *keep_calling(void *result)
{
    for (; !done; rounds++) {
        if (atomic_load(&running_code)(NULL, 0, 0.25) != 0.25)
            result = MAP_FAILED;
    }
    return result;
}

/* Two pages for code, with no free page within a jump of them. Just beyond is a free range, which
   the kernel offers before any page that a test frees nearer to the code. */
static uint8_t *map_crowded_pages(void)
{
    size_t side = pp_arch_reach + 2 * PAGE;
    uint8_t *all = mmap(NULL, 2 * side + DECOY_SIZE, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);

    EXPECT(all != MAP_FAILED && munmap(all + 2 * side, DECOY_SIZE - PAGE) == 0);
    EXPECT(mprotect(all + side, 2 * PAGE, READ_WRITE | PROT_EXEC) == 0);
    return all + side;
}

static uint8_t *write_code(uint8_t *code)
{
    memcpy(code, unmap_code, sizeof unmap_code);
    __builtin___clear_cache((char *)code, (char *)code + sizeof unmap_code);
    return code;
}

/* The stubs need one free page, and must find it wherever it is. */
static void patch_with_one_free_page(ptrdiff_t distance)
{
    uint8_t *code = write_code(map_crowded_pages());
    struct pp_sites sites = {0};

    pp_sites_find(&sites, code, sizeof unmap_code, SYS_munmap);
    EXPECT(sites.count == 1 && pp_sites_patch(&sites) == -ENOMEM);
    EXPECT(munmap(code + distance, PAGE) == 0 && pp_sites_patch(&sites) == 0);
    marked = prepare_private(fresh_place());
    was_reported = false;
    EXPECT(((unmap_fn)code)(marked, PAGE, 0.5) == 0.5 && was_reported);
}

static void patch_in_crowded_places(void)
{
    const ptrdiff_t page = PAGE;
    const ptrdiff_t farthest = (ptrdiff_t)pp_arch_reach - 2 * page;

    for (ptrdiff_t side = -1; side <= 1; side += 2) {
        patch_with_one_free_page(side * page);
        patch_with_one_free_page(side * 1234 * page);
        patch_with_one_free_page(side * farthest);
    }
}

/* Where a site falls depends on the build of libc, so try those around the end of a page. */
static void patch_running_code(size_t bytes_before_end)
{
    uint8_t *pages = map_crowded_pages();
    uint8_t *code = write_code(pages + PAGE - bytes_before_end);
    struct pp_sites sites = {0};
    pthread_t caller;

    running_code = (unmap_fn)code;
    done = false;
    pthread_create(&caller, NULL, keep_calling, NULL);
    await_rounds();
    pp_sites_find(&sites, code, sizeof unmap_code, SYS_munmap);
    EXPECT(munmap(pages - PAGE, PAGE) == 0);
    EXPECT(sites.count == 1 && pp_sites_patch(&sites) == 0);
    await_rounds();
    EXPECT(ends_well(caller));
    marked = prepare_private(fresh_place());
    was_reported = false;
    EXPECT(((unmap_fn)code)(marked, PAGE, 0.5) == 0.5 && was_reported);
}

int main(void)
{
    start_among_threads();
    if (failures)
        return 1;
    try_forms();
    check_errno();
    check_notes();
    check_doubts();
    patch_in_crowded_places();
    for (size_t bytes = 0; bytes <= 12; bytes += sizeof *unmap_code)
        patch_running_code(bytes);
    hooks->stop();
    EXPECT(try_form(&mapping_forms[0], false));
    return failures != 0;
}
