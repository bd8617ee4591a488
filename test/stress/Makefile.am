EXTRA_DIST += %D%/protocol.pml %D%/test_protocol.sh %D%/test_stress.sh %D%/packages.txt
HOST_TESTS += %D%/test_protocol.sh

if HAVE_URING
HOST_TESTS += %D%/test_stress.sh
GUEST_TESTS += %D%/test_stress.sh

check_PROGRAMS += %D%/stress
%C%_stress_SOURCES = %D%/stress.c %D%/actions.c %D%/actions.h %D%/files.c %D%/files.h
%C%_stress_LDADD = $(ORACLE_LIBS) libpinpool.la
%C%_stress_LDFLAGS = -no-install

if BUILD_monitor_hooks
# The library without the report after a discard, which the stress test must notice. This object
# takes the place of its namesake in the archive.
check_PROGRAMS += %D%/stress-mutant
%C%_stress_mutant_SOURCES = $(%C%_stress_SOURCES)
nodist_%C%_stress_mutant_SOURCES = %D%/mutant_intercept.c
%C%_stress_mutant_LDADD = $(ORACLE_LIBS) libinternal.la
CLEANFILES += %D%/mutant_intercept.c

%D%/mutant_intercept.c: $(srcdir)/mca/monitor/hooks/intercept.c
	$(AM_V_GEN)$(MKDIR_P) %D% && sed '/the end of the change/d' $(srcdir)/mca/monitor/hooks/intercept.c >$@
endif

# Each of these has its own copy of the library, with assertions.
SANITIZED_STRESS = $(%C%_stress_SOURCES) test/support/oracle/oracle.c $(libinternal_la_SOURCES)

if STRESS_ASAN
check_PROGRAMS += %D%/stress-asan
%C%_stress_asan_SOURCES = $(SANITIZED_STRESS)
%C%_stress_asan_CPPFLAGS = $(libinternal_la_CPPFLAGS) -DPP_DEBUG -DUNDER_A_SANITIZER=1
%C%_stress_asan_CFLAGS = $(AM_CFLAGS) -fsanitize=address
%C%_stress_asan_LDADD = $(libinternal_la_LIBADD)
endif

if STRESS_UBSAN
check_PROGRAMS += %D%/stress-ubsan
%C%_stress_ubsan_SOURCES = $(SANITIZED_STRESS)
%C%_stress_ubsan_CPPFLAGS = $(libinternal_la_CPPFLAGS) -DPP_DEBUG -DUNDER_A_SANITIZER=0
%C%_stress_ubsan_CFLAGS = $(AM_CFLAGS) -fsanitize=undefined -fno-sanitize-recover=all
%C%_stress_ubsan_LDADD = $(libinternal_la_LIBADD)
endif

if STRESS_TSAN
check_PROGRAMS += %D%/stress-tsan
%C%_stress_tsan_SOURCES = $(SANITIZED_STRESS)
%C%_stress_tsan_CPPFLAGS = $(libinternal_la_CPPFLAGS) -DPP_DEBUG -DUNDER_A_SANITIZER=1
%C%_stress_tsan_CFLAGS = $(AM_CFLAGS) -fsanitize=thread
%C%_stress_tsan_LDADD = $(libinternal_la_LIBADD)
endif
endif
