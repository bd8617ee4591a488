if HAVE_CMOCKA
check_PROGRAMS += %D%/test_mappings %D%/test_base
HOST_TESTS += %D%/test_mappings %D%/test_base
GUEST_TESTS += %D%/test_mappings
%C%_test_mappings_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_base_LDADD = $(INTERNAL_TEST_LIBS)
endif
