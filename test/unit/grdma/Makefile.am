if HAVE_CMOCKA
RIG_LIBS = %D%/librig.la $(SCENE_LIBS) $(INTERNAL_TEST_LIBS)
check_LTLIBRARIES += %D%/librig.la
%C%_librig_la_SOURCES = %D%/rig.c %D%/rig.h

check_PROGRAMS += %D%/test_account %D%/test_asking %D%/test_trouble %D%/test_kill_points
HOST_TESTS += %D%/test_account %D%/test_asking %D%/test_trouble %D%/test_kill_points
%C%_test_account_LDADD = $(RIG_LIBS)
%C%_test_asking_LDADD = $(RIG_LIBS)
%C%_test_trouble_LDADD = $(RIG_LIBS)
%C%_test_kill_points_LDADD = $(RIG_LIBS)
endif
