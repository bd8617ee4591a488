EXTRA_DIST += %D%/compare

if BUILD_pin_verbs
check_LTLIBRARIES += %D%/libstandin.la
%C%_libstandin_la_SOURCES = %D%/stand_in.c %D%/stand_in.h
%C%_libstandin_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_libstandin_la_LDFLAGS = -avoid-version -rpath /nowhere

check_PROGRAMS += %D%/with-verbs
%C%_with_verbs_SOURCES = %D%/with_verbs.c
%C%_with_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_with_verbs_LDADD = contrib/bench/cache/libworkloads.la %D%/libstandin.la
%C%_with_verbs_LDFLAGS = -no-install
BENCHMARKS += %D%/with-verbs
endif
