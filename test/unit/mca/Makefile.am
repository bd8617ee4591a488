if HAVE_CMOCKA
check_PROGRAMS += %D%/test_values %D%/test_params %D%/test_param_file %D%/test_select
HOST_TESTS += %D%/test_values %D%/test_params %D%/test_param_file %D%/test_select
%C%_test_values_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_params_SOURCES = %D%/test_params.c %D%/fixture.c %D%/fixture.h
%C%_test_params_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_param_file_SOURCES = %D%/test_param_file.c %D%/fixture.c %D%/fixture.h
%C%_test_param_file_LDADD = $(INTERNAL_TEST_LIBS)
%C%_test_select_SOURCES = %D%/test_select.c %D%/fixture.c %D%/fixture.h
%C%_test_select_LDADD = $(INTERNAL_TEST_LIBS)
endif
