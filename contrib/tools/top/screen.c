/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/top/screen.h"

#include "contrib/tools/common/output.h"
#include "contrib/tools/top/page.h"
#include "opal/util/compiler.h"

#include <ctype.h>
#include <curses.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const struct timeval refresh_interval = {.tv_sec = 1};

struct display {
    struct event_base *loop;
    pid_t pid;
    const char *const *order;
    long first_row; /* of those that scroll */
    long rows;      /* how many of them fit */
};

static void draw_line(int y, const char *text, enum style style)
{
    static const attr_t attributes[] = {
        [PLAIN] = A_NORMAL, [HEADING] = A_REVERSE, [ALARM] = A_BOLD};

    (void)attrset(attributes[style]);
    if (style == HEADING)
        (void)mvhline(y, 0, ' ' | A_REVERSE, COLS);
    (void)mvaddnstr(y, 0, text, COLS);
    (void)attrset(A_NORMAL);
}

static void draw_keys(const struct display *display)
{
    draw_line(LINES - 1, display->pid ? "Quit" : "Quit  Sort by:", PLAIN);
    for (const char *const *order = orders; *order && !display->pid; order++) {
        if (getcurx(stdscr) + 1 + (int)strlen(*order) >= COLS)
            break;
        (void)addch(' ');
        (void)attrset(order == display->order ? A_REVERSE : A_NORMAL);
        (void)addch((chtype)toupper(**order) | A_UNDERLINE);
        (void)addstr(*order + 1);
        (void)attrset(A_NORMAL);
    }
}

static void draw(struct display *display, struct sample *sample)
{
    struct page page = {.width = PP_MAX(COLS, 1)};

    if (!display->pid)
        page_of_table(&page, sample, **display->order, (size_t)PP_MAX(LINES / 6, 1));
    else if (sample->process_count)
        page_of_process(&page, sample);
    else
        page_add(&page, PLAIN, "Process %d has ended.", (int)display->pid);
    long fixed = (long)page.fixed_count, count = (long)page.count;
    if (fixed >= LINES - 1) /* no process would show, so all of it scrolls */
        fixed = 0;
    display->rows = PP_MAX(LINES - 1 - fixed, 1);
    display->first_row = PP_MAX(PP_MIN(display->first_row, count - fixed - display->rows), 0);
    (void)erase();
    for (long y = 0; y < PP_MIN(LINES - 1, count - display->first_row); y++) {
        const struct line *line = &page.lines[y < fixed ? y : y + display->first_row];
        draw_line((int)y, line->text, line->style);
    }
    draw_keys(display);
    (void)refresh();
    page_free(&page);
}

static void take_key(struct display *display, int key)
{
    if (key == KEY_DOWN || key == KEY_UP)
        display->first_row += key == KEY_DOWN ? 1 : -1;
    if (key == KEY_NPAGE || key == KEY_PPAGE)
        display->first_row += key == KEY_NPAGE ? display->rows : -display->rows;
    for (const char *const *order = orders; *order; order++) {
        if (key == **order || key == toupper(**order)) {
            display->order = order;
            display->first_row = 0;
        }
    }
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct display *display = context;
    struct sample sample;

    (void)fd, (void)what;
    sample_take(display->pid, &sample);
    draw(display, &sample);
    sample_free(&sample);
}

/* Under nohup no signal tells that the terminal has gone, but it stays readable. */
static void on_input(evutil_socket_t fd, short what, void *context)
{
    struct display *display = context;
    bool goes_on = isatty(fd);

    for (int key; goes_on && (key = getch()) != ERR;) {
        goes_on = key != 'q' && key != 'Q';
        take_key(display, key);
    }
    if (goes_on)
        on_tick(fd, what, display);
    else
        event_base_loopbreak(display->loop);
}

static void on_resize(evutil_socket_t fd, short what, void *display)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        (void)resizeterm(size.ws_row, size.ws_col);
    on_tick(fd, what, display);
}

static bool open_terminal(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !newterm(NULL, stdout, stdin))
        return false;
    if (!tigetstr("cup")) {
        (void)endwin();
        return false;
    }
    (void)cbreak();
    (void)noecho();
    (void)curs_set(0);
    (void)keypad(stdscr, TRUE);
    (void)nodelay(stdscr, TRUE);
    return true;
}

bool run_screen(pid_t pid)
{
    struct display display = {.pid = pid, .order = orders};

    if (!open_terminal())
        return false;
    struct event_base *loop = display.loop = pp_need(event_base_new());
    struct event *events[] = {
        event_new(loop, -1, EV_PERSIST, on_tick, &display),
        event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, &display),
        evsignal_new(loop, SIGWINCH, on_resize, &display)};

    for (size_t i = 0; i < PP_COUNT_OF(events); i++)
        event_add(pp_need(events[i]), i == 0 ? &refresh_interval : NULL);
    on_tick(-1, 0, &display);
    event_base_dispatch(loop);
    for (size_t i = 0; i < PP_COUNT_OF(events); i++)
        event_free(events[i]);
    event_base_free(loop);
    (void)endwin();
    return true;
}
