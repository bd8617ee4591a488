# What a tool links with. Its CPPFLAGS need $(JANSSON_CFLAGS).
TOOL_LIBS = %D%/libtools.la %D%/libinspect.la libinternal.la $(JANSSON_LIBS)

# The part that needs no Jansson, which tests and fuzzers use too.
noinst_LTLIBRARIES += %D%/libinspect.la
%C%_libinspect_la_SOURCES = %D%/ledgers.c %D%/ledgers.h %D%/machine.c %D%/machine.h

if HAVE_JANSSON
noinst_LTLIBRARIES += %D%/libtools.la
%C%_libtools_la_SOURCES = \
	%D%/device.c %D%/device.h %D%/regions.c \
	%D%/output.c %D%/output.h \
	%D%/procfs.c %D%/procfs.h \
	%D%/snapshot.c %D%/snapshot.h %D%/snapshot_fetch.c %D%/snapshot_remedy.c
%C%_libtools_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
endif
