check_PROGRAMS += %D%/fuzz
HOST_TESTS += %D%/fuzz
%C%_fuzz_SOURCES = %D%/fuzz.c
%C%_fuzz_LDADD = test/fixtures/machines/libmachine.la $(FUZZ_LIBS)
EXTRA_DIST += %D%/corpus
