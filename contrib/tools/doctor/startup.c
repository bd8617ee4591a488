/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/startup.h"

#include "contrib/tools/doctor/config.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const char *const system_files[] = {
    "/etc/profile",   "/etc/profile.d/*sh", "/etc/bash.bashrc", "/etc/bashrc",   "/etc/csh.cshrc",
    "/etc/csh.login", "/etc/zsh/z*",        "/etc/zshenv",      "/etc/zprofile", "/etc/zshrc",
};
static const char *const home_files[] = {".profile", ".bash_profile", ".bash_login", ".bashrc",
                                         ".kshrc",   ".cshrc",        ".tcshrc",     ".login",
                                         ".zshenv",  ".zprofile",     ".zshrc"};

/* A command, rebuilt from its parts: the rest of its line might hold a secret. */
struct command {
    const char *name;
    struct pp_span value;
    uint64_t scale;
};

static bool has_letter(struct pp_span option, char letter)
{
    return option.start[0] == '-' && memchr(option.start, letter, option.length);
}

/* ulimit [-S|-H] -l VALUE, perhaps among other limits. */
static bool parse_ulimit(struct pp_span rest, struct command *command)
{
    bool is_memlock = false;

    *command = (struct command){.name = "ulimit -l", .scale = 1024};
    for (struct pp_span word; pp_span_word(&rest, &word);) {
        if (has_letter(word, 'S') != has_letter(word, 'H'))
            command->name = has_letter(word, 'S') ? "ulimit -S -l" : "ulimit -H -l";
        if (is_memlock && word.start[0] != '-') {
            command->value = word;
            return !pp_span_skip(&word, ">") && !pp_span_skip(&word, "2>");
        }
        is_memlock = has_letter(word, 'l') ||
                     (is_memlock && (pp_span_is(word, "-S") || pp_span_is(word, "-H")));
    }
    return false;
}

/* limit [-h] memorylocked VALUE[k|m|g], of csh and zsh. */
static bool parse_limit(struct pp_span rest, struct command *command)
{
    struct pp_span word, unit = {0};

    *command = (struct command){.name = "limit memorylocked", .scale = 1024};
    while (pp_span_word(&rest, &word) && word.start[0] == '-')
        continue;
    if (!pp_span_starts_with(word, "memoryl") || !pp_span_word(&rest, &command->value))
        return false;
    for (size_t i = 1; i < command->value.length && !unit.length; i++) {
        if (command->value.start[i - 1] <= '9' && command->value.start[i] > '9') {
            unit = (struct pp_span){command->value.start + i, 1};
            command->value.length = i;
        }
    }
    if (unit.length || pp_span_word(&rest, &unit))
        command->scale <<= pp_span_starts_with(unit, "m")   ? 10
                           : pp_span_starts_with(unit, "g") ? 20
                                                            : 0;
    return true;
}

static bool parse_command(struct pp_span rest, struct command *command)
{
    struct pp_span word;

    while (pp_span_word(&rest, &word) &&
           pp_word_position(word, "then,else,do,{,builtin,command") >= 0)
        continue;
    if (pp_span_is(word, "ulimit"))
        return parse_ulimit(rest, command);
    return pp_span_is(word, "limit") && parse_limit(rest, command);
}

static void describe(const struct command *command, struct startup_line *found, char *text,
                     size_t size)
{
    struct pp_span value, rest = command->value;
    uint64_t number;

    if (!pp_span_take_item(&rest, "\"'>", &value))
        value = rest;
    found->is_literal = pp_span_limit(value, &number);
    if (!found->is_literal) {
        (void)snprintf(text, size, "%s $(...)", command->name);
    } else if (__builtin_mul_overflow(number, command->scale, &found->bytes)) {
        found->bytes = UINT64_MAX;
        (void)snprintf(text, size, "%s unlimited", command->name);
    } else {
        (void)snprintf(text, size, "%s %" PRIu64, command->name, found->bytes / 1024);
    }
}

static void read_line(const struct config_line *line, void *context)
{
    struct startup *startup = context;
    struct pp_span rest = without_comment(line->text), part;
    struct command command;
    char text[64];

    if (!mentions(rest, "limit"))
        return;
    while (startup->count < MAX_STARTUP_LINES && pp_span_take_item(&rest, ";&|", &part)) {
        if (parse_command(part, &command)) {
            struct startup_line *found = &startup->lines[startup->count++];
            describe(&command, found, text, sizeof text);
            found->place = config_keep(line, pp_span_of(text));
            return;
        }
    }
}

void read_startup_files(struct exam *exam, struct startup *startup)
{
    *startup = (struct startup){0};
    for (size_t i = 0; i < PP_COUNT_OF(system_files); i++)
        config_read_all(exam, system_files[i], read_line, startup);
    if (!exam->account.home)
        return;
    int error =
        pp_root_stat(&exam->quiet, exam_text(exam, "%s/.", exam->account.home), &(struct stat){0});
    if (error == -EACCES) {
        exam_gap(exam, "the start-up files in %s: %s", exam->account.home, pp_root_error(error));
        return;
    }
    for (size_t i = 0; i < PP_COUNT_OF(home_files); i++)
        (void)config_read(exam, exam_text(exam, "%s/%s", exam->account.home, home_files[i]),
                          read_line, startup);
}

const struct startup_line *find_startup_line(const struct startup *startup, uint64_t bytes)
{
    for (size_t i = startup->count; i-- > 0;)
        if (startup->lines[i].is_literal && startup->lines[i].bytes == bytes)
            return &startup->lines[i];
    return NULL;
}
