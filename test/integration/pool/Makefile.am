if HAVE_CMOCKA
check_LTLIBRARIES += %D%/libfixture.la
%C%_libfixture_la_SOURCES = %D%/fixture.c %D%/fixture.h
POOL_TEST_LIBS = %D%/libfixture.la $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)

check_PROGRAMS += %D%/test_caching %D%/test_failing_device %D%/test_interface %D%/test_reserve \
	%D%/test_running_out %D%/test_threads %D%/test_two_pools
HOST_TESTS += %D%/test_caching %D%/test_failing_device %D%/test_interface %D%/test_reserve \
	%D%/test_running_out %D%/test_threads %D%/test_two_pools
%C%_test_caching_LDADD = $(POOL_TEST_LIBS)
%C%_test_caching_LDFLAGS = -no-install
%C%_test_failing_device_LDADD = $(POOL_TEST_LIBS)
%C%_test_failing_device_LDFLAGS = -no-install
%C%_test_interface_LDADD = $(POOL_TEST_LIBS)
%C%_test_interface_LDFLAGS = -no-install
%C%_test_reserve_LDADD = $(POOL_TEST_LIBS)
%C%_test_reserve_LDFLAGS = -no-install
%C%_test_running_out_LDADD = $(POOL_TEST_LIBS)
%C%_test_running_out_LDFLAGS = -no-install
%C%_test_threads_LDADD = $(POOL_TEST_LIBS)
%C%_test_threads_LDFLAGS = -no-install
%C%_test_two_pools_LDADD = $(POOL_TEST_LIBS)
%C%_test_two_pools_LDFLAGS = -no-install
endif
