OPENMPI_JOB_TESTS = %D%/programs.sh %D%/settings.sh %D%/hosts.sh
HOST_TESTS += $(OPENMPI_JOB_TESTS)
EXTRA_DIST += $(OPENMPI_JOB_TESTS) %D%/jobs.sh %D%/exchange.py %D%/packages.txt

if HAVE_OPENMPI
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
check_PROGRAMS += %D%/test_verbs
GUEST_TESTS += %D%/test_verbs
%C%_test_verbs_CPPFLAGS = $(OPAL_TEST_CPPFLAGS)
%C%_test_verbs_LDFLAGS = -no-install
%C%_test_verbs_LDADD = $(OPAL_TEST_LIBS) $(VERBS_LIBS)
endif
endif
endif
