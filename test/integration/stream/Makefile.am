if HAVE_CMOCKA
check_PROGRAMS += %D%/test_calls
HOST_TESTS += %D%/test_calls
%C%_test_calls_LDADD = test/integration/pool/libfixture.la $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_calls_LDFLAGS = -no-install

if BUILD_pin_uring
check_PROGRAMS += %D%/test_model
HOST_TESTS += %D%/test_model
%C%_test_model_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_model_LDADD = $(URING_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_model_LDFLAGS = -no-install
endif
endif
