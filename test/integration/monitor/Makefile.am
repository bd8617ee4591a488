EXTRA_DIST += %D%/packages.txt %D%/common.sh %D%/test_hooks.sh %D%/test_matrix.sh \
	%D%/test_peers.sh %D%/test_surroundings.sh %D%/test_constructors.sh %D%/test_runtimes.sh \
	%D%/runtimes/churn.py %D%/runtimes/Churn.java %D%/runtimes/Churn.cs \
	%D%/runtimes/churn.f90 %D%/runtimes/send.go

MONITOR_MODULE_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
MONITOR_TRIAL_LIBS = %D%/libtrial.la $(ORACLE_LIBS) libpinpool.la -ldl

if BUILD_monitor_hooks
HOST_TESTS += %D%/test_hooks.sh
check_LTLIBRARIES += %D%/inline_calls.la %D%/storage.la
%C%_inline_calls_la_SOURCES = %D%/inline_calls.c opal/sys/mappings/raw_syscall.c
%C%_inline_calls_la_CPPFLAGS = $(AM_CPPFLAGS)
%C%_inline_calls_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)
%C%_storage_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)
check_PROGRAMS += %D%/hooks_alone
%C%_hooks_alone_SOURCES = %D%/hooks_alone.c %D%/forms_libc.c %D%/forms_mapping.c %D%/routes.c
%C%_hooks_alone_LDADD = libinternal.la

if HAVE_URING
HOST_TESTS += %D%/test_matrix.sh %D%/test_peers.sh %D%/test_surroundings.sh
HOST_TESTS += %D%/test_constructors.sh %D%/test_runtimes.sh
GUEST_TESTS += %D%/test_matrix.sh %D%/test_peers.sh %D%/test_surroundings.sh

check_LTLIBRARIES += %D%/libtrial.la %D%/late_workload.la
%C%_libtrial_la_SOURCES = %D%/forms.h %D%/forms_file.c %D%/forms_libc.c %D%/forms_mapping.c \
	%D%/routes.c %D%/trial.c %D%/trial.h
%C%_libtrial_la_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_late_workload_la_SOURCES = %D%/workload.c
%C%_late_workload_la_CPPFLAGS = $(AM_CPPFLAGS)
%C%_late_workload_la_LIBADD = $(MONITOR_TRIAL_LIBS)
%C%_late_workload_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)

check_PROGRAMS += %D%/matrix %D%/peers %D%/workload %D%/load_late
%C%_matrix_SOURCES = %D%/matrix.c %D%/meddler.c %D%/meddler.h %D%/races.c %D%/races.h
%C%_matrix_LDADD = $(MONITOR_TRIAL_LIBS)
%C%_matrix_LDFLAGS = -no-install
%C%_peers_LDADD = $(MONITOR_TRIAL_LIBS)
%C%_peers_LDFLAGS = -no-install
%C%_workload_LDADD = $(MONITOR_TRIAL_LIBS)
%C%_workload_LDFLAGS = -no-install
%C%_load_late_LDADD = -ldl

check_LTLIBRARIES += %D%/constructor.la %D%/register_heaps.la
%C%_constructor_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)
%C%_register_heaps_la_SOURCES = %D%/runtimes/register_heaps.c
%C%_register_heaps_la_LIBADD = $(MONITOR_TRIAL_LIBS)
%C%_register_heaps_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)

if HAVE_LOWER_CACHES
check_LTLIBRARIES += %D%/fabric.la
%C%_fabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(LOWER_CACHES_CFLAGS)
%C%_fabric_la_LIBADD = -lfabric
%C%_fabric_la_LDFLAGS = $(MONITOR_MODULE_LDFLAGS)
endif

if HAVE_CMOCKA
check_PROGRAMS += %D%/test_releases %D%/test_side_effects %D%/test_proof
HOST_TESTS += %D%/test_releases %D%/test_side_effects %D%/test_proof
GUEST_TESTS += %D%/test_proof %D%/test_releases %D%/test_side_effects
%C%_test_releases_SOURCES = %D%/test_releases.c %D%/fixture.c %D%/fixture.h
%C%_test_releases_LDADD = $(MONITOR_TRIAL_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_releases_LDFLAGS = -no-install
%C%_test_side_effects_SOURCES = %D%/test_side_effects.c %D%/fixture.c %D%/fixture.h
%C%_test_side_effects_LDADD = $(MONITOR_TRIAL_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_side_effects_LDFLAGS = -no-install
check_PROGRAMS += %D%/test_stopped_thread %D%/in_constructor
HOST_TESTS += %D%/test_stopped_thread
%C%_test_stopped_thread_SOURCES = %D%/test_stopped_thread.c %D%/fixture.c %D%/fixture.h
%C%_test_stopped_thread_LDADD = $(MONITOR_TRIAL_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_stopped_thread_LDFLAGS = -no-install
%C%_in_constructor_LDADD = $(PUBLIC_TEST_LIBS) -ldl
%C%_in_constructor_LDFLAGS = -no-install -export-dynamic
%C%_test_proof_SOURCES = %D%/test_proof.c %D%/fixture.c %D%/fixture.h
%C%_test_proof_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_proof_LDADD = $(MONITOR_TRIAL_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_proof_LDFLAGS = -no-install
endif

if HAVE_SECCOMP
check_PROGRAMS += %D%/refuse
%C%_refuse_CPPFLAGS = $(AM_CPPFLAGS) $(SECCOMP_CFLAGS)
%C%_refuse_LDADD = $(SECCOMP_LIBS)
endif
endif
endif
