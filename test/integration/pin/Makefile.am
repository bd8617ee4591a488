PIN_TEST_LIBS = %D%/libpins.la $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)

if HAVE_CMOCKA
check_LTLIBRARIES += %D%/libpins.la
%C%_libpins_la_SOURCES = %D%/contract.c %D%/contract.h %D%/fixture.c %D%/fixture.h

check_PROGRAMS += %D%/test_mlock
HOST_TESTS += %D%/test_mlock
%C%_test_mlock_LDADD = $(PIN_TEST_LIBS)
%C%_test_mlock_LDFLAGS = -no-install

check_PROGRAMS += %D%/test_soft_limit
HOST_TESTS += %D%/test_soft_limit
%C%_test_soft_limit_LDADD = $(PIN_TEST_LIBS)
%C%_test_soft_limit_LDFLAGS = -no-install

if BUILD_pin_uring
check_PROGRAMS += %D%/test_uring
HOST_TESTS += %D%/test_uring
GUEST_TESTS += %D%/test_uring
%C%_test_uring_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_uring_LDADD = $(PIN_TEST_LIBS) $(URING_LIBS)
%C%_test_uring_LDFLAGS = -no-install

check_PROGRAMS += %D%/test_issuer %D%/test_issuer_sharing
HOST_TESTS += %D%/test_issuer %D%/test_issuer_sharing
GUEST_TESTS += %D%/test_issuer
%C%_test_issuer_SOURCES = %D%/test_issuer.c %D%/issuer.c %D%/issuer.h
%C%_test_issuer_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_issuer_LDADD = $(PIN_TEST_LIBS) $(URING_LIBS)
%C%_test_issuer_LDFLAGS = -no-install
%C%_test_issuer_sharing_SOURCES = %D%/test_issuer_sharing.c %D%/issuer.c %D%/issuer.h
%C%_test_issuer_sharing_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_issuer_sharing_LDADD = $(PIN_TEST_LIBS) $(URING_LIBS)
%C%_test_issuer_sharing_LDFLAGS = -no-install
endif

if BUILD_pin_verbs
check_PROGRAMS += %D%/test_verbs %D%/test_softroce
VERBS_TESTS += %D%/test_verbs
GUEST_TESTS += %D%/test_softroce
%C%_test_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_verbs_LDADD = $(PIN_TEST_LIBS) $(VERBS_LIBS)
%C%_test_verbs_LDFLAGS = -no-install
%C%_test_softroce_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_softroce_LDADD = $(PIN_TEST_LIBS) $(VERBS_LIBS)
%C%_test_softroce_LDFLAGS = -no-install

check_PROGRAMS += %D%/test_keys
GUEST_TESTS += %D%/test_keys
%C%_test_keys_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_keys_LDADD = $(CONNECTION_LIBS) $(PIN_TEST_LIBS)
%C%_test_keys_LDFLAGS = -no-install

check_PROGRAMS += %D%/test_verbs_flags
VERBS_TESTS += %D%/test_verbs_flags
%C%_test_verbs_flags_SOURCES = %D%/test_verbs_flags.c contrib/examples/loopback.c
%C%_test_verbs_flags_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_verbs_flags_LDADD = $(PIN_TEST_LIBS) $(VERBS_LIBS)
%C%_test_verbs_flags_LDFLAGS = -no-install
endif
endif
