/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of pinpool-info. */
#include "contrib/tools/info/info.h"
#include "mca/mpool/base/catalog.h"
#include "opal/util/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Raised when a key of the JSON document goes away or changes its meaning. */
#define JSON_FORMAT 1
#define GO_ON (-1)

static const char usage[] =
    "Usage: pinpool-info [OPTION]...\n"
    "Show what pinpool would do in a process started from here. With no section named, that is\n"
    "--components and --budget.\n"
    "\n"
    "  --components                 each component, and why it is or is not used\n"
    "  --param FRAMEWORK COMPONENT  parameters, with value, source and help; either may be "
    "\"all\"\n"
    "  --budget                     how much may be registered, ceiling by ceiling\n"
    "  --node                       the live members of this user's grdma ledgers\n"
    "  -a, --all                    all of the above\n"
    "  --mca NAME VALUE             set a parameter\n"
    "  --json                       print one JSON document\n"
    "  -h, --help\n"
    "  -V, --version\n";

enum { COMPONENTS, PARAMETERS, BUDGET, NODE, SECTIONS };

static const struct section {
    const char *key;
    json_t *(*gather)(const struct pp_mca *mca); /* NULL for the parameters, which are filtered */
    void (*print)(const json_t *section);
} sections[SECTIONS] = {
    [COMPONENTS] = {"components", info_gather_components, info_print_components},
    [PARAMETERS] = {"parameters", NULL, info_print_params},
    [BUDGET] = {"budget", info_gather_budget, info_print_budget},
    [NODE] = {"node", info_gather_node, info_print_node},
};

/* Both arrays have room for every argument, and one more. */
struct options {
    unsigned sections; /* a bit for each */
    bool json;
    char **overrides;
    size_t override_count;
    struct info_filter *filters;
    size_t filter_count;
};

static void add_filter(struct options *options, const char *framework, const char *component)
{
    options->filters[options->filter_count++] = (struct info_filter){framework, component};
    options->sections |= 1U << PARAMETERS;
}

static int add_override(struct options *options, const char *name, const char *value)
{
    char *setting;

    if (strchr(name, '='))
        return pp_complain("--mca takes the name and the value as two arguments, not \"%s\"", name);
    options->overrides[options->override_count++] =
        pp_need(asprintf(&setting, "%s=%s", name, value) < 0 ? NULL : setting);
    return GO_ON;
}

static bool is_either(const char *argument, const char *one, const char *other)
{
    return strcmp(argument, one) == 0 || strcmp(argument, other) == 0;
}

static int take_flag(struct options *options, const char *argument)
{
    if (is_either(argument, "-h", "--help"))
        return fputs(usage, stdout) < 0 ? PP_EXIT_TROUBLE : 0;
    if (is_either(argument, "-V", "--version")) {
        pp_print_line("pinpool-info %s", pinpool_version());
        return 0;
    }
    if (is_either(argument, "-a", "--all")) {
        add_filter(options, "all", "all");
        options->sections = (1U << SECTIONS) - 1;
        return GO_ON;
    }
    if (strcmp(argument, "--json") == 0) {
        options->json = true;
        return GO_ON;
    }
    for (unsigned i = 0; i < SECTIONS; i++) {
        if (sections[i].gather && strncmp(argument, "--", 2) == 0 &&
            strcmp(argument + 2, sections[i].key) == 0) {
            options->sections |= 1U << i;
            return GO_ON;
        }
    }
    return pp_complain("unknown argument \"%s\"; try --help", argument);
}

/* By hand, since getopt has no options with two arguments. Returns GO_ON or an exit status. */
static int parse(struct options *options, int argc, char **argv)
{
    int status = GO_ON;

    for (int i = 1; i < argc && status == GO_ON; i++) {
        bool is_mca = is_either(argv[i], "--mca", "-mca");
        if (!is_mca && strcmp(argv[i], "--param") != 0) {
            status = take_flag(options, argv[i]);
            continue;
        }
        if (argc - i < 3)
            return pp_complain("%s needs %s", argv[i],
                               is_mca ? "a name and a value" : "a framework and a component");
        if (is_mca)
            status = add_override(options, argv[i + 1], argv[i + 2]);
        else
            add_filter(options, argv[i + 1], argv[i + 2]);
        i += 2;
    }
    if (!options->sections)
        options->sections = 1U << COMPONENTS | 1U << BUDGET;
    return status;
}

static json_t *gather(const struct pp_mca *mca, const struct options *options)
{
    json_t *report =
        pp_need(json_pack("{si ss}", "format", JSON_FORMAT, "version", pinpool_version()));

    for (unsigned i = 0; i < SECTIONS; i++) {
        if (!(options->sections & 1U << i))
            continue;
        json_t *section = sections[i].gather
                              ? sections[i].gather(mca)
                              : info_gather_params(mca, options->filters, options->filter_count);
        if (!section) {
            json_decref(report);
            return NULL;
        }
        info_set(report, sections[i].key, section);
    }
    return report;
}

static void print_text(json_t *report)
{
    pp_print_line("pinpool %s", info_text(report, "version"));
    for (unsigned i = 0; i < SECTIONS; i++) {
        const json_t *section = json_object_get(report, sections[i].key);
        if (section) {
            (void)putchar('\n');
            sections[i].print(section);
        }
    }
    json_decref(report);
}

static int show(const struct options *options)
{
    struct pp_mca *mca;

    if (pp_mca_open(&pp_catalog, (const char *const *)options->overrides, &mca) != 0)
        return pp_complain("%s", pinpool_last_error());
    json_t *report = gather(mca, options);
    pp_mca_close(mca);
    if (!report)
        return pp_complain("%s", pinpool_last_error());
    (options->json ? pp_json_print : print_text)(report);
    return 0;
}

int main(int argc, char **argv)
{
    struct options options = {
        .overrides = pp_need(calloc((size_t)argc + 1, sizeof *options.overrides)),
        .filters = pp_need(calloc((size_t)argc + 1, sizeof *options.filters)),
    };
    int status = parse(&options, argc, argv);

    if (status == GO_ON)
        status = show(&options);
    for (size_t i = 0; i < options.override_count; i++)
        free(options.overrides[i]);
    free(options.overrides);
    free(options.filters);
    return pp_output_finish(status);
}
