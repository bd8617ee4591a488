/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/config.h"

#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"
#include "contrib/tools/doctor/record.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Files can include each other and be linked many times, so the work is bounded as a whole. */
#define MAX_COST ((size_t)16 << 20)
#define COST_OF_A_NAME 2048

static bool can_afford(struct exam *exam, size_t cost)
{
    exam->config_cost += cost;
    if (exam->config_cost > MAX_COST)
        exam_gap(exam, "configuration beyond %s or %zu files", PP_SIZE(MAX_COST),
                 MAX_COST / COST_OF_A_NAME);
    return exam->config_cost <= MAX_COST;
}

static bool succeeded(struct exam *exam, const char *path, int error)
{
    if (error && error != -ENOENT && error != -ENOTDIR)
        exam_gap(exam, "%s: %s", path, pp_root_error(error));
    return !error;
}

static void visit_lines(struct config_line *line, struct pp_span rest, config_visitor *visit,
                        void *context)
{
    struct pp_file copy;

    line->kept = pp_need(open_memstream(&copy.text, &copy.length));
    while (can_afford(line->exam, 0) && pp_span_cut(&rest, '\n', &line->text)) {
        line->number++;
        visit(line, context);
        (void)fputc('\n', line->kept);
    }
    (void)pp_need(fclose(line->kept) == 0 ? copy.text : NULL);
    record_file(line->exam->recorder, line->path, (struct pp_span){copy.text, copy.length},
                &line->modified);
    free(copy.text);
}

bool config_read(struct exam *exam, const char *path, config_visitor *visit, void *context)
{
    struct config_line line = {.exam = exam, .path = path};
    struct pp_file file;
    struct stat status;

    if (!can_afford(exam, COST_OF_A_NAME) ||
        !succeeded(exam, path, pp_root_stat(&exam->quiet, path, &status)))
        return false;
    /* A link to /dev/null is how a file is masked. */
    if (S_ISCHR(status.st_mode))
        return true;
    int error = pp_root_read(&exam->quiet, &file, "%s", path);
    (void)can_afford(exam, error == -EFBIG ? PP_FILE_MAX : error ? 0 : file.length);
    if (!succeeded(exam, path, error))
        return false;
    line.modified = status.st_mtim;
    visit_lines(&line, (struct pp_span){file.text, file.length}, visit, context);
    free(file.text);
    return true;
}

const char **config_glob(struct exam *exam, const char *pattern)
{
    const char *slash = strrchr(pattern, '/');
    const char *folder = exam_text(exam, "%.*s", (int)(slash - pattern), pattern);
    struct pp_names names = {0};
    size_t count = 0;

    if (can_afford(exam, COST_OF_A_NAME))
        (void)succeeded(exam, folder, pp_root_list(&exam->quiet, folder, &names));
    const char **paths = exam_allocate(exam, (names.count + 1) * sizeof *paths);
    for (size_t i = 0; i < names.count && can_afford(exam, strlen(names.items[i])); i++)
        if (fnmatch(slash + 1, names.items[i], 0) == 0)
            paths[count++] = exam_text(exam, "%s/%s", folder, names.items[i]);
    pp_names_free(&names);
    return paths;
}

void config_read_all(struct exam *exam, const char *pattern, config_visitor *visit, void *context)
{
    for (const char **path = config_glob(exam, pattern); *path; path++)
        (void)config_read(exam, *path, visit, context);
}

struct place config_keep(const struct config_line *line, struct pp_span text)
{
    struct place place = {line->path, line->number, ""};
    size_t length = 0;

    (void)fwrite(text.start, 1, text.length, line->kept);
    text = pp_span_trim(text);
    for (size_t i = 0; i < text.length && length + 1 < sizeof place.text; i++)
        if (text.start[i])
            place.text[length++] = (char)(text.start[i] == '\t' ? ' ' : text.start[i]);
    return place;
}

struct pp_span without_comment(struct pp_span text)
{
    struct pp_span code;

    (void)pp_span_cut(&text, '#', &code);
    return code;
}

bool mentions(struct pp_span text, const char *word)
{
    for (; text.length; pp_span_advance(&text, 1))
        if (pp_lower(text.start[0]) == pp_lower(word[0]) && pp_span_starts_with(text, word))
            return true;
    return false;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
