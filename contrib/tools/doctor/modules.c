/* SPDX-License-Identifier: BSD-3-Clause */
/* Options in modprobe.d. A module loads in spite of one that it does not know. */
#include "contrib/tools/doctor/ceilings.h"
#include "contrib/tools/doctor/config.h"

#include <inttypes.h>
#include <string.h>

#define MAX_OPTIONS 32
#define WHEN_IT_COUNTS \
    "counts only once the module is loaded again, from a rebuilt initramfs if it is in there"

/* To modprobe and the kernel, "-" and "_" are the same. */
static const char *sysfs_name(struct exam *exam, struct pp_span word)
{
    char *name = exam_allocate(exam, word.length + 1);

    for (size_t i = 0; i < word.length; i++)
        name[i] = (char)(word.start[i] == '-' || word.start[i] == '/' ? '_' : word.start[i]);
    return name;
}

static bool drives_a_device(const struct exam *exam, const char *module)
{
    for (size_t i = 0; i < exam->device_count; i++)
        if (strcmp(exam->devices[i].driver, module) == 0)
            return true;
    return false;
}

static bool table_is_blamed(const struct exam *exam)
{
    for (const struct finding *finding = exam->findings; finding; finding = finding->next)
        if (strcmp(finding->id, "translation_table") == 0)
            return true;
    return false;
}

/* Why the loaded module lacks that option, or NULL if it has it. */
static const char *why_not_taken(struct exam *exam, const char *module, const char *name,
                                 struct pp_span value)
{
    const char *path = exam_text(exam, "/sys/module/%s/parameters/%s", module, name);
    uint64_t wanted, shown;

    if (!exam_exists(exam, path))
        return exam_text(exam,
                         "probably has no effect: the loaded %s shows no parameter %s. If it has "
                         "none, the kernel's log says \"unknown parameter\"",
                         module, name);
    /* Only these are compared, because a driver may round other values as it takes them. */
    if (pp_span_lists(pp_span_of("log_num_mtt,log_mtts_per_seg"), ',', name) &&
        pp_span_number(value, 10, &wanted) &&
        pp_root_read_number(&exam->root, &shown, "%s", path) == 0 && shown != wanted)
        return exam_text(exam,
                         "is not in force: the loaded %s has %s=%" PRIu64
                         ". Unless a later line overrides it, it " WHEN_IT_COUNTS,
                         module, name, shown);
    return NULL;
}

/* The same for the first such option of a line. NULL also if the module is not loaded. */
static const char *why_any_not_taken(struct exam *exam, const char *module, struct pp_span options)
{
    struct pp_span option, key;
    const char *why = NULL;

    if (!drives_a_device(exam, module) &&
        !exam_exists(exam, exam_text(exam, "/sys/module/%s", module)))
        return NULL;
    for (int i = 0; !why && i < MAX_OPTIONS && pp_span_word(&options, &option); i++) {
        (void)pp_span_cut(&option, '=', &key);
        if (!pp_span_is(key, "\\"))
            why = why_not_taken(exam, module, sysfs_name(exam, key), option);
    }
    return why;
}

static void read_line(const struct config_line *line, __attribute__((unused)) void *context)
{
    struct pp_span text = without_comment(line->text), options = text, word;
    struct exam *exam = line->exam;

    if (!pp_span_word(&options, &word) || !pp_span_is(word, "options") ||
        !pp_span_word(&options, &word) || exam->remark_count == MAX_REMARKS)
        return;
    const char *module = sysfs_name(exam, word);
    if (!drives_a_device(exam, module) && !pp_span_starts_with(word, "mlx") &&
        !mentions(options, "mtt"))
        return;
    struct place place = config_keep(line, text);
    const char *why = why_any_not_taken(exam, module, options);
    if (why)
        exam_remark(exam, &place, NULL, "%s", why);
    else if (mentions(options, "num_mtt") && table_is_blamed(exam))
        exam_remark(exam, &place, NULL, "is too small, or not in force: it " WHEN_IT_COUNTS);
}

void examine_module_options(struct exam *exam)
{
    config_read_all(exam, "/etc/modprobe.d/*.conf", read_line, NULL);
}
