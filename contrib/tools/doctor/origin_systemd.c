/* SPDX-License-Identifier: BSD-3-Clause */
/* A limit that systemd gave: to a service, or to a desktop's programs. */
#include "contrib/tools/doctor/origin.h"
#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/units.h"

#include <string.h>

static bool suffices(const struct exam *exam, const struct unit_setting *setting)
{
    return setting->place.path && !is_too_low(exam, setting->limit.soft);
}

/* A line that an administrator wrote is changed in place, as a new drop-in might sort before it. */
static bool is_editable(const struct unit_setting *setting)
{
    return setting->place.path && strncmp(setting->place.path, "/usr/", strlen("/usr/")) != 0 &&
           strncmp(setting->place.path, "/lib/", strlen("/lib/")) != 0;
}

static void advise_drop_in(struct exam *exam, const char *file, const char *content)
{
    const char *folder = exam_text(exam, "/etc/systemd/%s.d", file);

    exam_command(exam, "sudo mkdir -p %s", exam_quote(exam, folder));
    exam_command(exam, "printf '%s=infinity\\n' | sudo tee %s", content,
                 exam_quote(exam, exam_text(exam, "%s/memlock.conf", folder)));
}

/* The unit's own setting, or else the default for all services. */
static struct unit_setting read_service(struct exam *exam, const char *unit, bool *is_default)
{
    struct unit_setting setting = read_unit(exam, SYSTEM_MANAGER, unit);

    *is_default = !setting.place.path;
    return *is_default ? read_manager_default(exam, SYSTEM_MANAGER) : setting;
}

static void advise(struct exam *exam, const char *unit, const struct unit_setting *setting,
                   bool is_default)
{
    const unsigned needs = NEEDS_ADMINISTRATOR | NEEDS_RESTART;
    const char *reload = "daemon-reload";

    if (suffices(exam, setting)) {
        reload = is_default ? "daemon-reexec" : reload;
        exam_advise(exam, needs,
                    "%s is right, but not in force. Unless the service lowers the limit itself, "
                    "reload and restart:",
                    exam_where(exam, &setting->place));
    } else if (!is_default && is_editable(setting)) {
        exam_advise(exam, needs, "Change %s to `LimitMEMLOCK=infinity`, then reload and restart:",
                    exam_where(exam, &setting->place));
    } else {
        exam_advise(exam, needs, "Give %s a drop-in, then reload and restart:", unit);
        advise_drop_in(exam, exam_text(exam, "system/%s", unit), "[Service]\\nLimitMEMLOCK");
    }
    exam_command(exam, "sudo systemctl %s && sudo systemctl restart %s", reload,
                 exam_quote(exam, unit));
}

void advise_on_service(struct exam *exam, const char *unit)
{
    bool is_default;
    struct unit_setting setting = read_service(exam, unit, &is_default);

    advise(exam, unit, &setting, is_default);
}

void blame_service(struct exam *exam, uint64_t limit, const char *unit)
{
    bool is_default;
    struct unit_setting setting = read_service(exam, unit, &is_default);
    const char *source = ", which gets systemd's default";

    if (suffices(exam, &setting))
        source = ", as it was when it started";
    else if (setting.place.path)
        source = exam_text(exam, ", which gets it from %s", exam_where(exam, &setting.place));
    exam_problem(exam, "systemd_service", "The limit of %s is that of the systemd service %s%s.",
                 PP_SIZE(limit), unit, source);
    advise(exam, unit, &setting, is_default);
}

static void advise_on_default(struct exam *exam, enum manager manager)
{
    const char *file = manager == SYSTEM_MANAGER ? "system.conf" : "user.conf";
    struct unit_setting setting = read_manager_default(exam, manager);

    if (suffices(exam, &setting)) {
        exam_advise(exam, 0, "%s is right already.", exam_where(exam, &setting.place));
    } else if (is_editable(&setting)) {
        exam_advise(exam, NEEDS_ADMINISTRATOR, "Change %s to `DefaultLimitMEMLOCK=infinity`.",
                    exam_where(exam, &setting.place));
    } else {
        exam_advise(exam, NEEDS_ADMINISTRATOR,
                    "Set DefaultLimitMEMLOCK=infinity for systemd's %s:", file);
        advise_drop_in(exam, file, "[Manager]\\nDefaultLimitMEMLOCK");
    }
}

void blame_user_manager(struct exam *exam, uint64_t limit, const char *unit)
{
    struct unit_setting own = unit ? read_unit(exam, USER_MANAGER, unit) : (struct unit_setting){0};
    const struct member *manager = find_parent(exam, ROLE_SYSTEMD);
    bool manager_has_enough = manager && manager->pid != 1 && manager->has_limit &&
                              !is_too_low(exam, manager->limit.hard);

    exam_problem(
        exam, "desktop",
        "The limit of %s comes from the systemd user manager, which starts desktop terminals "
        "and user services without a PAM login. That is why su or ssh may give another.",
        PP_SIZE(limit));
    if (suffices(exam, &own) && !manager_has_enough)
        exam_remark(
            exam, &own.place, NULL,
            "has no effect: a user's service cannot pass the hard limit of the user manager");
    else if (own.place.path && !suffices(exam, &own))
        exam_remark(exam, &own.place, "LimitMEMLOCK=infinity", "sets %s, whatever the default is",
                    PP_SIZE(own.limit.soft));
    advise_on_default(exam, SYSTEM_MANAGER);
    advise_on_default(exam, USER_MANAGER);
    if (!manager_has_enough) {
        exam_advise(exam, NEEDS_ADMINISTRATOR,
                    "Have systemd read that, unless it has been restarted since:");
        exam_command(exam, "sudo systemctl daemon-reexec");
    }
    exam_advise(exam, NEEDS_NEW_LOGIN,
                "Then log out of every session, so that the user manager ends, and log in again.");
}
