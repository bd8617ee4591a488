/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/pingpong/options.h"

#include "contrib/tools/pingpong/failure.h"
#include "opal/util/parse/value.h"
#include "opal/util/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOCAL_SIZE "mpool_base_local_size"
#define MAX_TIMEOUT (UINT64_C(24) * 60 * 60)

const char *const mode_names[MODE_COUNT] = {"cached", "uncached", "copied"};

static const struct options defaults = {
    .port = 18517,
    .timeout = 30,
    .max_memory = UINT64_C(4) << 30,
    .first_size = 1 << 10,
    .last_size = 1 << 20,
    .buffers = 1,
    .first_mode = MODE_CACHED,
    .last_mode = MODE_COPIED,
    .pairs = 1,
};

void print_help(void)
{
    puts("Usage: pinpool-pingpong [OPTION]...\n"
         "Sends messages to and fro between two processes, through registrations of ordinary\n"
         "malloc'd buffers, and verifies every byte. Both run on this machine unless you give\n"
         "--listen to one and --connect to the other.\n"
         "\n"
         "  --mca NAME VALUE    set a parameter of the pool, as in --mca pin uring\n"
         "  --size BYTES[:MAX]  the message size, or sizes that double up to MAX [1k:1m]\n"
         "  --buffers N         cycle over N distinct buffers in each direction [1]\n"
         "  --iterations N      timed round trips for each size and mode [as many as fit 50 ms]\n"
         "  --churn             free and reallocate the buffers each round\n"
         "  --mode MODE         cached, uncached (registered each time), copied, or all [all]\n"
         "  --pairs N           run N pairs of processes at once [1]\n"
         "  --late-peers N      finally, contact N more processes with the cache full [0]\n"
         "  --json              print one JSON document at the end, and no table\n"
         "\n"
         "  --listen [ADDRESS]  serve one run at this address of this host [127.0.0.1]\n"
         "  --connect HOST      run against the listener on HOST\n"
         "  --port N            their TCP port; with 0, a listener picks one [18517]\n"
         "  --max-memory BYTES  the most that a listener allocates for its peer [4g]\n"
         "  --timeout SECONDS   give up on a peer that is silent for so long [30]\n"
         "  --help, --version\n"
         "\n"
         "Exit status: 0 if every byte was right, 1 if not or if the run failed, 2 for bad usage.");
}

/* The last group goes with any action. */
enum option_id {
    OPT_PAIRS = 1,
    OPT_LATE_PEERS,
    OPT_SIZE,
    OPT_BUFFERS,
    OPT_ITERATIONS,
    OPT_CHURN,
    OPT_MODE,
    OPT_PORT,
    OPT_MAX_MEMORY,
    OPT_LISTEN,
    OPT_CONNECT,

    OPT_MCA,
    OPT_JSON,
    OPT_TIMEOUT,
    OPT_HELP,
    OPT_VERSION,
};

static const struct option known_options[] = {
    {"pairs", required_argument, NULL, OPT_PAIRS},
    {"late-peers", required_argument, NULL, OPT_LATE_PEERS},
    {"size", required_argument, NULL, OPT_SIZE},
    {"buffers", required_argument, NULL, OPT_BUFFERS},
    {"iterations", required_argument, NULL, OPT_ITERATIONS},
    {"churn", no_argument, NULL, OPT_CHURN},
    {"mode", required_argument, NULL, OPT_MODE},
    {"port", required_argument, NULL, OPT_PORT},
    {"max-memory", required_argument, NULL, OPT_MAX_MEMORY},
    {"listen", optional_argument, NULL, OPT_LISTEN},
    {"connect", required_argument, NULL, OPT_CONNECT},
    {"mca", required_argument, NULL, OPT_MCA},
    {"json", no_argument, NULL, OPT_JSON},
    {"timeout", required_argument, NULL, OPT_TIMEOUT},
    {"help", no_argument, NULL, OPT_HELP},
    {"version", no_argument, NULL, OPT_VERSION},
    {0},
};

static const char *name_of(int id)
{
    const struct option *option = known_options;

    while (option->name && option->val != id)
        option++;
    return option->name;
}

static int parse_count(int id, uint64_t least, uint64_t most, uint64_t *count)
{
    if (pp_parse_count(optarg, count) == 0 && *count >= least && *count <= most)
        return 0;
    return FAIL(-EINVAL, "--%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%.100s\"",
                name_of(id), least, most, optarg);
}

static bool is_message_size(const char *text, uint64_t *size)
{
    return pp_parse_size(text, size) == 0 && *size >= 1 && *size <= MAX_SIZE && *size <= SIZE_MAX;
}

static int parse_sizes(struct options *options)
{
    const char *colon = strchr(optarg, ':');
    char *first = strndup(optarg, strcspn(optarg, ":"));
    bool valid = first && is_message_size(first, &options->first_size) &&
                 is_message_size(colon ? colon + 1 : first, &options->last_size) &&
                 options->first_size <= options->last_size;

    free(first);
    if (valid)
        return 0;
    return FAIL(-EINVAL,
                "--size takes a size from 1 B to %s, such as 64k, or a rising range, such "
                "as 1k:4m; not \"%.100s\"",
                PP_SIZE(MAX_SIZE), optarg);
}

static int parse_mode(struct options *options)
{
    options->first_mode = defaults.first_mode;
    options->last_mode = defaults.last_mode;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++) {
        if (strcasecmp(optarg, mode_names[mode]) == 0)
            options->first_mode = options->last_mode = mode;
    }
    if (options->first_mode == options->last_mode || strcasecmp(optarg, "all") == 0)
        return 0;
    return FAIL(-EINVAL, "--mode takes cached, uncached, copied or all, not \"%.100s\"", optarg);
}

static int add_param(struct options *options, const char *name, const char *value)
{
    char *param;

    if (asprintf(&param, "%s=%s", name, value) < 0)
        return fail_to("store a parameter");
    options->params[options->param_count++] = param;
    return 0;
}

/* getopt_long() knows neither a second argument nor an optional one in a word of its own. */
static const char *take_next_word(char **argv)
{
    return argv[optind] && strncmp(argv[optind], "--", 2) != 0 ? argv[optind++] : NULL;
}

static int parse_mca(struct options *options, char **argv)
{
    const char *value = take_next_word(argv);

    if (!value || !*optarg || strchr(optarg, '='))
        return FAIL(-EINVAL, "--mca takes a name and a value as two words, as in --mca mpool rdma");
    return add_param(options, optarg, value);
}

static int set_host(struct options *options, enum action action, const char *host)
{
    options->action = action;
    options->host = host ? host : "127.0.0.1";
    return *options->host ? 0 : FAIL(-EINVAL, "the host or address is empty");
}

static int apply(struct options *options, int id, char **argv)
{
    switch (id) {
    case OPT_PAIRS:
        return parse_count(id, 1, MAX_PAIRS, &options->pairs);
    case OPT_LATE_PEERS:
        return parse_count(id, 0, MAX_LATE_PEERS, &options->late_peers);
    case OPT_SIZE:
        return parse_sizes(options);
    case OPT_BUFFERS:
        return parse_count(id, 1, MAX_BUFFERS, &options->buffers);
    case OPT_ITERATIONS:
        return parse_count(id, 1, MAX_ROUNDS, &options->iterations);
    case OPT_CHURN:
        options->churn = true;
        return 0;
    case OPT_MODE:
        return parse_mode(options);
    case OPT_PORT:
        return parse_count(id, 0, UINT16_MAX, &options->port);
    case OPT_MAX_MEMORY:
        if (pp_parse_size(optarg, &options->max_memory) != 0)
            return FAIL(-EINVAL, "--max-memory takes a size, such as 8g, not \"%.100s\"", optarg);
        return 0;
    case OPT_LISTEN:
        return set_host(options, RUN_LISTEN, optarg ? optarg : take_next_word(argv));
    case OPT_CONNECT:
        return set_host(options, RUN_CONNECT, optarg);
    case OPT_MCA:
        return parse_mca(options, argv);
    case OPT_JSON:
        options->json = true;
        return 0;
    case OPT_TIMEOUT:
        return parse_count(id, 1, MAX_TIMEOUT, &options->timeout);
    case ':':
        return FAIL(-EINVAL, "--%s needs a value", name_of(optopt));
    default:
        if (optopt > OPT_VERSION)
            return FAIL(-EINVAL, "-%c is not an option", optopt);
        if (optopt > 0)
            return FAIL(-EINVAL, "--%s takes no value", name_of(optopt));
        return FAIL(-EINVAL, "%.100s is not an option", argv[optind - 1]);
    }
}

/* An option that would have no effect is refused, so that nobody believes that it had one. */
static int check_fit(enum action action, int id)
{
    if (id == OPT_CONNECT && action == RUN_LISTEN)
        return FAIL(-EINVAL, "--listen and --connect exclude each other");
    if (id == OPT_LISTEN && action == RUN_CONNECT)
        return FAIL(-EINVAL, "--connect and --listen exclude each other");
    if (id <= OPT_LATE_PEERS && action != RUN_HERE)
        return FAIL(-EINVAL,
                    "--%s starts processes on this machine, so it does not go with "
                    "--listen or --connect",
                    name_of(id));
    if (id <= OPT_MODE && action == RUN_LISTEN)
        return FAIL(-EINVAL, "--%s is for the side that connects, which tells the listener",
                    name_of(id));
    if (id == OPT_PORT && action == RUN_HERE)
        return FAIL(-EINVAL, "--port goes with --listen or --connect");
    if (id == OPT_MAX_MEMORY && action != RUN_LISTEN)
        return FAIL(-EINVAL, "--max-memory goes with --listen");
    return 0;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && *value;
}

/* Unless the command line or the environment sets it. */
static int add_default(struct options *options, const char *name, const char *value)
{
    char ours[64], open_mpis[64];

    for (size_t i = 0; i < options->param_count; i++) {
        const char *param = options->params[i];
        if (strncasecmp(param, name, strlen(name)) == 0 && param[strlen(name)] == '=')
            return 0;
    }
    (void)snprintf(ours, sizeof ours, "PINPOOL_MCA_%s", name);
    (void)snprintf(open_mpis, sizeof open_mpis, "OMPI_MCA_%s", name);
    return is_set(ours) || is_set(open_mpis) ? 0 : add_param(options, name, value);
}

int options_parse(int argc, char **argv, struct options *options)
{
    bool given[OPT_VERSION + 1] = {false};

    *options = defaults;
    /* Room for a parameter for each word, two defaults, and the NULL at the end. */
    options->params = calloc((size_t)argc + 3, sizeof *options->params);
    if (!options->params)
        return fail_to("store the parameters");
    for (int id; (id = getopt_long(argc, argv, "+:h", known_options, NULL)) != -1;) {
        if (id == OPT_HELP || id == 'h' || id == OPT_VERSION) {
            options->action = id == OPT_VERSION ? SHOW_VERSION : SHOW_HELP;
            return 0;
        }
        int error = apply(options, id, argv);
        if (error)
            return error;
        given[id] = true;
    }
    if (optind < argc)
        return FAIL(-EINVAL, "\"%.100s\" is not an option", argv[optind]);
    for (int id = OPT_PAIRS; id <= OPT_CONNECT; id++) {
        if (given[id] && check_fit(options->action, id) != 0)
            return -EINVAL;
    }
    return add_default(options, "mpool_base_trusted_peers", "true");
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->param_count; i++)
        free(options->params[i]);
    free(options->params);
}

uint64_t local_processes(const struct options *options)
{
    return 2 * options->pairs + options->late_peers;
}

int default_local_size(struct options *options)
{
    char count[24];

    (void)snprintf(count, sizeof count, "%" PRIu64, local_processes(options));
    return add_default(options, LOCAL_SIZE, count);
}
