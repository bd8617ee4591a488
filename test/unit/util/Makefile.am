if HAVE_CMOCKA
check_PROGRAMS += %D%/test_containers %D%/test_interval_tree %D%/test_text
HOST_TESTS += %D%/test_containers %D%/test_interval_tree %D%/test_text
%C%_test_containers_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_interval_tree_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_text_LDADD = $(INTERNAL_TEST_LIBS)
endif
