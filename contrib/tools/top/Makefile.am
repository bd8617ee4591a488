TOP_LIBS = %D%/libtop.la $(TOOL_LIBS)
LINT_CPPFLAGS += $(NCURSES_CFLAGS)

if HAVE_JANSSON
# All but main() and the screen, so that the fuzzer can use it too.
noinst_LTLIBRARIES += %D%/libtop.la
%C%_libtop_la_SOURCES = \
	%D%/ceilings.c %D%/processes.c %D%/sample.c %D%/sample.h %D%/scan.h \
	%D%/status.c %D%/status.h \
	%D%/figures.c %D%/figures.h \
	%D%/page.c %D%/page.h %D%/page_process.c %D%/page_table.c \
	%D%/json.c %D%/prometheus.c
%C%_libtop_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)

bin_PROGRAMS += %D%/pinpool-top
%C%_pinpool_top_SOURCES = %D%/main.c %D%/screen.h
%C%_pinpool_top_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(LIBEVENT_CFLAGS) $(NCURSES_CFLAGS)
%C%_pinpool_top_LDADD = $(TOP_LIBS) $(LIBEVENT_LIBS) $(NCURSES_LIBS)
if HAVE_NCURSES
%C%_pinpool_top_SOURCES += %D%/screen.c
endif
endif
