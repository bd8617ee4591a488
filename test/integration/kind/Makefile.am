if HAVE_CMOCKA
if BUILD_pin_uring
check_PROGRAMS += %D%/test_shared
HOST_TESTS += %D%/test_shared
GUEST_TESTS += %D%/test_shared
%C%_test_shared_LDADD = $(ORACLE_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_shared_LDFLAGS = -no-install
endif

check_PROGRAMS += %D%/test_accounting
HOST_TESTS += %D%/test_accounting
%C%_test_accounting_LDADD = $(PUBLIC_TEST_LIBS)
%C%_test_accounting_LDFLAGS = -no-install
endif
