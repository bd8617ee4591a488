if HAVE_CMOCKA
# For the unit tests of grdma as well.
SCENE_LIBS = %D%/libscene.la
check_LTLIBRARIES += %D%/libscene.la
%C%_libscene_la_SOURCES = %D%/scene.c %D%/scene.h

check_PROGRAMS += %D%/test_lending %D%/test_killing %D%/test_daemon
HOST_TESTS += %D%/test_lending %D%/test_killing %D%/test_daemon
%C%_test_lending_SOURCES = %D%/test_lending.c %D%/rank.c %D%/rank.h
%C%_test_lending_LDADD = $(SCENE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_lending_LDFLAGS = -no-install
%C%_test_killing_LDADD = $(SCENE_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_killing_LDFLAGS = -no-install
%C%_test_daemon_LDADD = $(SCENE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_daemon_LDFLAGS = -no-install
if HAVE_VERBS
GUEST_TESTS += %D%/test_lending
endif
endif
