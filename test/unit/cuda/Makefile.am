if HAVE_CMOCKA
check_PROGRAMS += %D%/test_bar1
HOST_TESTS += %D%/test_bar1
%C%_test_bar1_LDADD = test/fixtures/machines/libmachine.la contrib/tools/common/libinspect.la \
	$(INTERNAL_TEST_LIBS)
endif
