if HAVE_CMOCKA
if HAVE_URING
check_PROGRAMS += %D%/test_pinned_blocks
HOST_TESTS += %D%/test_pinned_blocks
VERBS_TESTS += %D%/test_pinned_blocks
%C%_test_pinned_blocks_LDADD = $(ORACLE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_pinned_blocks_LDFLAGS = -no-install
endif
endif
