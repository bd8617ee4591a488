EXTRA_DIST += %D%/common.sh %D%/top.sh %D%/screen.sh %D%/remedy.sh %D%/idle.sh \
	%D%/guest.sh %D%/packages.txt
CLEANFILES += %D%/promtool/usr/bin/promtool

if HAVE_JANSSON
check_PROGRAMS += %D%/workload
%C%_workload_LDADD = libinternal.la
HOST_TESTS += %D%/top.sh %D%/remedy.sh %D%/idle.sh
if HAVE_NCURSES
HOST_TESTS += %D%/screen.sh
endif
if HAVE_VERBS
GUEST_TESTS += %D%/guest.sh
endif

if HAVE_CMOCKA
check_PROGRAMS += %D%/test_publishing %D%/test_snapshot
HOST_TESTS += %D%/test_publishing %D%/test_snapshot
%C%_test_publishing_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
%C%_test_publishing_LDADD = contrib/tools/common/libtools.la contrib/tools/common/libinspect.la $(INTERNAL_TEST_LIBS) $(JANSSON_LIBS)
%C%_test_snapshot_CPPFLAGS = $(%C%_test_publishing_CPPFLAGS)
%C%_test_snapshot_LDADD = $(%C%_test_publishing_LDADD)
endif
endif
