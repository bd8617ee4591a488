/* SPDX-License-Identifier: BSD-3-Clause */
/* Goes through the node's processes. */
#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"
#include "contrib/tools/top/scan.h"
#include "opal/util/compiler.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The inode of /proc/PID/ns/pid outside any container. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* Nearly all of the time goes into /proc, so a crowded node is divided among threads. */
#define MAX_SCANS 8
#define PROCESSES_FOR_A_THREAD 200
#define STACK_SIZE ((size_t)2 << 20)

/* A directory service can take milliseconds to answer, so each user is looked up once. */
static void name_user(struct process *process)
{
    static struct user {
        uint64_t uid;
        char *name;
    } * users;
    static size_t count;
    size_t i = 0;

    while (i < count && users[i].uid != process->uid)
        i++;
    if (i == count) {
        const struct passwd *entry = getpwuid((uid_t)process->uid);
        users = pp_grow(users, count, sizeof *users);
        users[count++] = (struct user){process->uid, entry ? pp_format("%s", entry->pw_name)
                                                           : pp_format("%" PRIu64, process->uid)};
    }
    (void)snprintf(process->user, sizeof process->user, "%s", users[i].name);
}

static void *run_scan(void *context)
{
    struct scan *scan = context;

    for (size_t i; (i = (*scan->next_name)++) < scan->names->count;) {
        pid_t pid = pp_pid_from(pp_span_of(scan->names->items[i]));
        if (pid > 0)
            look_at(scan, pid);
    }
    return NULL;
}

static void join_part(struct sample *sample, struct sample *part)
{
    for (size_t i = 0; i < part->process_count; i++)
        add_process(sample, &part->processes[i]);
    for (size_t i = 0; i < part->gap_count; i++)
        sample_gap(sample, part->gaps[i]);
    sample->closed_count += part->closed_count;
    free(part->processes);
    free(part->gaps);
}

/* The calling thread takes part too, so it does no harm if no other can be started. */
static void scan_in_parallel(struct sample *sample, const struct pp_names *names)
{
    size_t wanted = PP_MIN((size_t)get_nprocs(), names->count / PROCESSES_FOR_A_THREAD), count = 1;
    struct sample parts[MAX_SCANS];
    struct scan scans[MAX_SCANS];
    atomic_size_t next_name = 0;
    pthread_attr_t attributes;

    for (size_t i = 0; i < MAX_SCANS; i++) {
        parts[i] = (struct sample){.ram = sample->ram};
        scans[i] = (struct scan){
            .sample = i ? &parts[i] : sample, .names = names, .next_name = &next_name};
    }
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    while (count < PP_MIN(wanted, MAX_SCANS) &&
           pthread_create(&scans[count].thread, &attributes, run_scan, &scans[count]) == 0)
        count++;
    pthread_attr_destroy(&attributes);
    run_scan(&scans[0]);
    for (size_t i = 1; i < count; i++) {
        pthread_join(scans[i].thread, NULL);
        join_part(sample, &parts[i]);
    }
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static void look_at_all(struct sample *sample)
{
    struct pp_names names;
    struct stat status;
    int error = pp_root_list(&pp_live_root, "/proc", &names);

    if (error || pp_root_stat(&pp_live_root, "/proc/self", &status) != 0)
        sample_gap(sample, pp_format("any process: /proc is not mounted, or is closed"));
    else if (pp_root_stat(&pp_live_root, "/proc/1", &status) != 0)
        sample_gap(sample, pp_format("other users' processes: /proc hides them"));
    else if (pp_root_stat(&pp_live_root, "/proc/self/ns/pid", &status) == 0 &&
             status.st_ino != FIRST_PID_NAMESPACE)
        sample_gap(sample, pp_format("processes outside this container"));
    scan_in_parallel(sample, &names);
    if (sample->process_count)
        qsort(sample->processes, sample->process_count, sizeof *sample->processes, compare_pids);
    pp_names_free(&names);
}

static uint64_t total_ram(void)
{
    uint64_t bytes = UINT64_MAX;
    struct pp_file file;

    if (pp_root_read(&pp_live_root, &file, "/proc/meminfo") == 0) {
        (void)pp_span_kib_field(pp_span_of(file.text), "MemTotal:", &bytes);
        free(file.text);
    }
    return bytes;
}

void sample_take(pid_t only_pid, struct sample *sample)
{
    *sample = (struct sample){.hostname = pp_hostname(&pp_live_root), .ram = total_ram()};
    if (only_pid)
        look_at(&(struct scan){.sample = sample, .lists_all = true}, only_pid);
    else
        look_at_all(sample);
    for (size_t i = 0; i < sample->process_count; i++)
        name_user(&sample->processes[i]);
    if (!only_pid)
        sample_ceilings(sample);
    if (sample->closed_count)
        sample_gap(sample, pp_format("the counters and devices of %zu process%s (%s)",
                                     sample->closed_count, sample->closed_count == 1 ? "" : "es",
                                     geteuid() ? "root sees them" : "needs CAP_SYS_PTRACE"));
}

void sample_free(struct sample *sample)
{
    for (size_t i = 0; i < sample->process_count; i++)
        pp_snapshot_free(&sample->processes[i].snapshot);
    for (size_t i = 0; i < sample->gap_count; i++)
        free(sample->gaps[i]);
    free(sample->processes);
    free(sample->ceilings);
    free(sample->gaps);
    free(sample->hostname);
}
