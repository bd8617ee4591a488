OPENMPI_JOB_TESTS = %D%/programs.sh %D%/settings.sh %D%/hosts.sh
HOST_TESTS += $(OPENMPI_JOB_TESTS)
OPENMPI_GUEST_TESTS = %D%/ucx_bytes.sh %D%/ucx_objects.sh %D%/libfabric.sh %D%/hpcc.sh \
	%D%/beneath.sh %D%/fitting_bytes.sh %D%/fitting_objects.sh %D%/lending.sh
GUEST_TESTS += $(OPENMPI_GUEST_TESTS)
EXTRA_DIST += $(OPENMPI_JOB_TESTS) $(OPENMPI_GUEST_TESTS) %D%/jobs.sh %D%/output.sh %D%/page.sh \
	%D%/softroce.sh %D%/cycle.py %D%/exchange.py %D%/packages.txt

if HAVE_OPENMPI
check_PROGRAMS += %D%/late_peer %D%/turns
%C%_late_peer_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
%C%_late_peer_LDFLAGS = -no-install
%C%_late_peer_LDADD = $(OPENMPI_LIBS)
%C%_turns_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
%C%_turns_LDFLAGS = -no-install
%C%_turns_LDADD = $(OPENMPI_LIBS)

if HAVE_VERBS
check_PROGRAMS += %D%/beside_verbs
%C%_beside_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS) $(VERBS_CFLAGS)
%C%_beside_verbs_LDFLAGS = -no-install
%C%_beside_verbs_LDADD = $(OPENMPI_LIBS) $(VERBS_LIBS)
endif

if HAVE_CMOCKA
OPAL_TEST_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS) $(CMOCKA_CFLAGS) $(VERBS_CFLAGS)
OPAL_TEST_LIBS = %D%/libopalhost.la $(PUBLIC_TEST_LIBS) $(OPAL_LIBS)

check_LTLIBRARIES += %D%/libopalhost.la
%C%_libopalhost_la_SOURCES = %D%/opal_host.c %D%/opal_host.h
%C%_libopalhost_la_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)

check_PROGRAMS += %D%/test_contract
HOST_TESTS += %D%/test_contract
%C%_test_contract_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)
%C%_test_contract_LDFLAGS = -no-install
%C%_test_contract_LDADD = $(OPAL_TEST_LIBS)

if HAVE_VERBS
OPAL_VERBS_TEST_LIBS = %D%/libverbstransport.la $(FOOTPRINT_LIBS) $(OPAL_TEST_LIBS) $(VERBS_LIBS)
check_LTLIBRARIES += %D%/libverbstransport.la
%C%_libverbstransport_la_SOURCES = %D%/verbs_transport.c %D%/verbs_transport.h
%C%_libverbstransport_la_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)

check_PROGRAMS += %D%/test_verbs
GUEST_TESTS += %D%/test_verbs
%C%_test_verbs_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)
%C%_test_verbs_LDFLAGS = -no-install
%C%_test_verbs_LDADD = $(OPAL_VERBS_TEST_LIBS)

check_PROGRAMS += %D%/test_late_connections
GUEST_TESTS += %D%/test_late_connections
%C%_test_late_connections_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)
%C%_test_late_connections_LDFLAGS = -no-install
%C%_test_late_connections_LDADD = $(OPAL_VERBS_TEST_LIBS) libpinpool.la

if HAVE_LOWER_CACHES
LINT_CPPFLAGS += $(LOWER_CACHES_CFLAGS)
check_PROGRAMS += %D%/test_other_caches
GUEST_TESTS += %D%/test_other_caches
%C%_test_other_caches_CPPFLAGS = $(OPAL_TEST_CPPFLAGS) $(LOWER_CACHES_CFLAGS)
%C%_test_other_caches_LDFLAGS = -no-install
%C%_test_other_caches_LDADD = $(OPAL_VERBS_TEST_LIBS) $(LOWER_CACHES_LIBS)
endif
endif
endif
endif
