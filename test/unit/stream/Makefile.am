if HAVE_CMOCKA
check_PROGRAMS += %D%/test_pin_or_copy
HOST_TESTS += %D%/test_pin_or_copy
%C%_test_pin_or_copy_LDADD = $(INTERNAL_TEST_LIBS)
endif
