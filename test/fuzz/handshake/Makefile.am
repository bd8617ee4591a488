check_PROGRAMS += %D%/fuzz
HOST_TESTS += %D%/fuzz
%C%_fuzz_SOURCES = %D%/fuzz.c contrib/tools/pingpong/failure.c contrib/tools/pingpong/protocol.c
%C%_fuzz_LDADD = $(FUZZ_LIBS)
EXTRA_DIST += %D%/corpus
