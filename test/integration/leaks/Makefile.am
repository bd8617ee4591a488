EXTRA_DIST += %D%/README.md %D%/packages.txt %D%/checkers.sh %D%/test_checkers.sh \
	%D%/test_verbs.sh

if TEST_LEAKS
HOST_TESTS += %D%/test_checkers.sh
if BUILD_pin_verbs
VERBS_TESTS += %D%/test_verbs.sh
endif
check_PROGRAMS += %D%/exercise
%C%_exercise_SOURCES = %D%/exercise.c %D%/workload.c %D%/workload.h
%C%_exercise_LDADD = libpinpool.la
%C%_exercise_LDFLAGS = -no-install

if HAVE_CMOCKA
check_PROGRAMS += %D%/test_growth %D%/test_faults
HOST_TESTS += %D%/test_growth %D%/test_faults
%C%_test_growth_SOURCES = %D%/test_growth.c %D%/workload.c %D%/workload.h
%C%_test_growth_LDADD = $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_growth_LDFLAGS = -no-install
FAULT_SWEEP = %D%/sweep.c %D%/sweep.h %D%/allocator.c %D%/allocator.h %D%/tracer.c %D%/tracer.h \
	%D%/fault.h
%C%_test_faults_SOURCES = %D%/test_faults.c $(FAULT_SWEEP)
%C%_test_faults_LDADD = $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_faults_LDFLAGS = -no-install

if BUILD_pin_verbs
check_PROGRAMS += %D%/test_verbs_faults
GUEST_TESTS += %D%/test_verbs_faults
%C%_test_verbs_faults_SOURCES = %D%/test_verbs_faults.c $(FAULT_SWEEP)
%C%_test_verbs_faults_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_verbs_faults_LDADD = $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS) $(VERBS_LIBS)
%C%_test_verbs_faults_LDFLAGS = -no-install
endif
endif
endif
