if HAVE_CMOCKA
if BUILD_pin_uring
EMBEDDING_TEST_LIBS = %D%/libprogram.la $(ORACLE_LIBS) $(PUBLIC_TEST_LIBS)
check_LTLIBRARIES += %D%/libprogram.la
%C%_libprogram_la_SOURCES = %D%/peer.c %D%/peer.h %D%/program.c %D%/program.h

check_PROGRAMS += %D%/test_descriptors %D%/test_stack %D%/test_threads
HOST_TESTS += %D%/test_descriptors %D%/test_stack %D%/test_threads
%C%_test_descriptors_LDADD = $(EMBEDDING_TEST_LIBS)
%C%_test_descriptors_LDFLAGS = -no-install
%C%_test_stack_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_test_stack_LDADD = $(EMBEDDING_TEST_LIBS)
%C%_test_stack_LDFLAGS = -no-install
%C%_test_threads_LDADD = $(EMBEDDING_TEST_LIBS)
%C%_test_threads_LDFLAGS = -no-install

if BUILD_pin_verbs
check_PROGRAMS += %D%/test_verbs
VERBS_TESTS += %D%/test_verbs
%C%_test_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_verbs_LDADD = $(EMBEDDING_TEST_LIBS) $(VERBS_LIBS)
%C%_test_verbs_LDFLAGS = -no-install
endif
endif
endif
