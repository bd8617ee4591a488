PIN_TEST_LIBS = %D%/libpins.la $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)

if HAVE_CMOCKA
check_LTLIBRARIES += %D%/libpins.la
%C%_libpins_la_SOURCES = %D%/contract.c %D%/contract.h %D%/fixture.c %D%/fixture.h

check_PROGRAMS += %D%/test_mlock
HOST_TESTS += %D%/test_mlock
%C%_test_mlock_LDADD = $(PIN_TEST_LIBS)
%C%_test_mlock_LDFLAGS = -no-install

if BUILD_pin_uring
check_PROGRAMS += %D%/test_uring
HOST_TESTS += %D%/test_uring
GUEST_TESTS += %D%/test_uring
%C%_test_uring_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_uring_LDADD = $(PIN_TEST_LIBS) $(URING_LIBS)
%C%_test_uring_LDFLAGS = -no-install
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
endif
endif
