EXTRA_DIST += %D%/libev.sh %D%/beside_libev.c %D%/packages.txt
HOST_TESTS += %D%/libev.sh

if HAVE_CMOCKA
if BUILD_pin_uring
check_PROGRAMS += %D%/test_memory %D%/test_process %D%/test_sequences
HOST_TESTS += %D%/test_memory %D%/test_process %D%/test_sequences
UNNOTICED_LIBS = $(ORACLE_LIBS) $(FOOTPRINT_LIBS) $(PUBLIC_TEST_LIBS)
%C%_test_memory_SOURCES = %D%/test_memory.c %D%/control.c %D%/control.h
%C%_test_memory_LDADD = $(UNNOTICED_LIBS)
%C%_test_memory_LDFLAGS = -no-install
%C%_test_process_SOURCES = %D%/test_process.c %D%/control.c %D%/control.h
%C%_test_process_LDADD = $(UNNOTICED_LIBS)
%C%_test_process_LDFLAGS = -no-install
%C%_test_sequences_SOURCES = %D%/test_sequences.c %D%/control.c %D%/control.h
%C%_test_sequences_LDADD = $(UNNOTICED_LIBS)
%C%_test_sequences_LDFLAGS = -no-install
endif
endif
