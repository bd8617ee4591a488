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

check_LTLIBRARIES += %D%/pinpool_kind_tagged.la
%C%_pinpool_kind_tagged_la_SOURCES = %D%/tagged.c %D%/tagged.h
%C%_pinpool_kind_tagged_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

check_PROGRAMS += %D%/test_outside
HOST_TESTS += %D%/test_outside
%C%_test_outside_LDADD = $(PUBLIC_TEST_LIBS) -ldl
%C%_test_outside_LDFLAGS = -no-install
EXTRA_%C%_test_outside_DEPENDENCIES = %D%/pinpool_kind_tagged.la
endif
