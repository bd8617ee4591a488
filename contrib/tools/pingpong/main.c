/* SPDX-License-Identifier: BSD-3-Clause */
/* pinpool-pingpong. To see how a program should use a pool, start with transfer.c. */
#include "contrib/tools/pingpong/sweep.h"
#include "opal/util/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_USAGE 2

/* An error now is better than the kernel's choice of a victim later. */
static int check_memory(const struct options *options, uint64_t sides)
{
    struct batch largest = {.size = options->last_size, .buffers = options->buffers};
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    if (batch_memory(&largest) <= ram / sides)
        return 0;
    return FAIL(-ENOMEM,
                "each side needs %s of buffers, and this machine has %s for %" PRIu64
                "; lower --size or --buffers",
                PP_SIZE(batch_memory(&largest)), PP_SIZE(ram), sides);
}

static int run_here(struct options *options, struct results *results, const struct report *report)
{
    /* Late peers take turns. */
    int error = check_memory(options, 2 * options->pairs + (options->late_peers > 0));

    if (!error)
        error = default_local_size(options);
    return error ? error : sweep(results, report, -1);
}

static int run_connect(struct options *options, struct results *results,
                       const struct report *report)
{
    int error = check_memory(options, 1);
    int fd = error ? error : tcp_connect(options->host, options->port, options->timeout);

    if (fd < 0)
        return fd;
    error = peer_is_on_this_host(fd) ? default_local_size(options) : 0;
    return error ? error : sweep(results, report, fd);
}

static int await_peer(const struct options *options)
{
    int listener = tcp_listen(options->host, options->port);

    if (listener < 0)
        return listener;
    struct address address = own_address(listener);
    (void)fprintf(stderr, "Listening on %s%s\n", address_format(&address).text,
                  address_is_loopback(&address) ? " (for other hosts, give --listen ADDRESS)" : "");
    return tcp_accept(listener);
}

static int run_listen(struct options *options, struct results *results)
{
    int error = try_pool(options); /* a bad parameter should not wait for a peer */
    int fd = error ? error : await_peer(options);

    if (fd < 0)
        return fd;
    error = peer_is_on_this_host(fd) ? default_local_size(options) : 0;
    if (!error)
        error =
            run_responder(&(struct side){.options = options, .channel_fd = fd}, &results->total);
    close(fd);
    return error;
}

static int run(struct options *options, const struct report *report)
{
    struct results results = {.options = options};
    int error = options->action == RUN_LISTEN    ? run_listen(options, &results)
                : options->action == RUN_CONNECT ? run_connect(options, &results, report)
                                                 : run_here(options, &results, report);

    if (!error && results.total.wrong_bytes)
        error = FAIL(-EIO, "%" PRIu64 " of %" PRIu64 " bytes were wrong", results.total.wrong_bytes,
                     results.total.verified_bytes);
    report->end(&results, error ? failure() : NULL);
    return error;
}

static int choose_report(const struct options *options, const struct report **report)
{
#ifdef HAVE_JANSSON
    *report = options->json ? &json_report : &table_report;
    return 0;
#else
    *report = &table_report;
    return options->json ? FAIL(-ENOTSUP, "--json needs jansson, which this build is without") : 0;
#endif
}

int main(int argc, char **argv)
{
    struct options options;
    const struct report *report;
    int status = EXIT_SUCCESS;

    /* A peer that has gone is an error to report, and so is the way in which a child ended. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    if (options_parse(argc, argv, &options) != 0 || choose_report(&options, &report) != 0) {
        explain("%s; see --help", failure());
        status = EXIT_USAGE;
    } else if (options.action == SHOW_HELP) {
        print_help();
    } else if (options.action == SHOW_VERSION) {
        printf("pinpool-pingpong %s\n", pinpool_version());
    } else if (run(&options, report) != 0) {
        status = EXIT_FAILURE;
    }
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        fail_to("write the results");
        status = EXIT_FAILURE;
    }
    if (status != EXIT_SUCCESS)
        print_failure();
    options_free(&options);
    return status;
}
