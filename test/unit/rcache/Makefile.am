if HAVE_CMOCKA
check_PROGRAMS += %D%/test_lease_index
HOST_TESTS += %D%/test_lease_index
%C%_test_lease_index_LDADD = $(INTERNAL_TEST_LIBS)
endif
