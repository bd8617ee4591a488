if HAVE_CMOCKA
if HAVE_URING
check_PROGRAMS += %D%/test_pinned_blocks %D%/test_mirrors
HOST_TESTS += %D%/test_pinned_blocks %D%/test_mirrors
VERBS_TESTS += %D%/test_pinned_blocks
%C%_test_pinned_blocks_LDADD = $(ORACLE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_pinned_blocks_LDFLAGS = -no-install
%C%_test_mirrors_LDADD = $(ORACLE_LIBS) $(PIN_TEST_LIBS)
%C%_test_mirrors_LDFLAGS = -no-install
endif

if BUILD_pin_verbs
check_PROGRAMS += %D%/test_adapters
GUEST_TESTS += %D%/test_adapters
%C%_test_adapters_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_adapters_LDADD = $(CONNECTION_LIBS) $(PIN_TEST_LIBS)
%C%_test_adapters_LDFLAGS = -no-install
endif
endif
