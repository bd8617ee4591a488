EXTRA_DIST += %D%/compare %D%/packages.txt

check_LTLIBRARIES += %D%/libworkloads.la %D%/libempty.la %D%/libunseen.la
%C%_libworkloads_la_SOURCES = %D%/contender.h %D%/loops.h %D%/workloads.h %D%/main.c \
	%D%/buffers.c %D%/device.c %D%/device.h %D%/pins.h \
	%D%/lookups.c %D%/mappings.c %D%/policies.c %D%/replay.c %D%/threads.c
%C%_libworkloads_la_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
if HAVE_URING
%C%_libworkloads_la_SOURCES += %D%/pins_uring.c
%C%_libworkloads_la_LIBADD = $(URING_LIBS) -ldl
else
%C%_libworkloads_la_SOURCES += %D%/pins_none.c
%C%_libworkloads_la_LIBADD = -ldl
endif
%C%_libempty_la_SOURCES = %D%/empty_calls.c %D%/empty_calls.h
# Any -rpath makes libtool build a shared library, although this one is never installed.
%C%_libempty_la_LDFLAGS = -avoid-version -rpath /nowhere
%C%_libunseen_la_SOURCES = %D%/unseen.c
%C%_libunseen_la_LDFLAGS = -avoid-version -rpath /nowhere

CACHE_CONTENDERS = %D%/with-pinpool %D%/with-nothing
%C%_with_pinpool_SOURCES = %D%/with_pinpool.c
%C%_with_pinpool_LDADD = %D%/libworkloads.la libpinpool.la
%C%_with_pinpool_LDFLAGS = -no-install
%C%_with_nothing_SOURCES = %D%/with_nothing.c
%C%_with_nothing_LDADD = %D%/libworkloads.la %D%/libempty.la
%C%_with_nothing_LDFLAGS = -no-install

if HAVE_UCX
LINT_CPPFLAGS += $(UCX_CFLAGS)
CACHE_CONTENDERS += %D%/with-ucx
%C%_with_ucx_SOURCES = %D%/with_ucx.c
%C%_with_ucx_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
%C%_with_ucx_LDADD = %D%/libworkloads.la $(UCX_LIBS)
%C%_with_ucx_LDFLAGS = -no-install
endif

if HAVE_OPENMPI
CACHE_CONTENDERS += %D%/with-openmpi
%C%_with_openmpi_SOURCES = %D%/with_openmpi.c
%C%_with_openmpi_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
%C%_with_openmpi_LDADD = %D%/libworkloads.la $(OPAL_LIBS)
%C%_with_openmpi_LDFLAGS = -no-install
endif

check_PROGRAMS += $(CACHE_CONTENDERS)
BENCHMARKS += $(CACHE_CONTENDERS) %D%/libunseen.la
