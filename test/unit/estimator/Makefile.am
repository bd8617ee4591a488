if HAVE_CMOCKA
%C%_programs_ = %D%/test_root %D%/test_launcher %D%/test_ceilings %D%/test_explain %D%/test_live
check_PROGRAMS += $(%C%_programs_)
HOST_TESTS += $(%C%_programs_)
%C%_libs_ = test/fixtures/machines/libmachine.la contrib/tools/common/libinspect.la \
	$(INTERNAL_TEST_LIBS)
%C%_test_root_LDADD = $(%C%_libs_)
%C%_test_launcher_LDADD = $(%C%_libs_)
%C%_test_ceilings_LDADD = $(%C%_libs_)
%C%_test_explain_LDADD = $(%C%_libs_)
%C%_test_live_LDADD = $(%C%_libs_)
endif
