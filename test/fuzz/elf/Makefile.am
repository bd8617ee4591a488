if BUILD_monitor_hooks
check_PROGRAMS += %D%/fuzz
HOST_TESTS += %D%/fuzz
%C%_fuzz_SOURCES = %D%/fuzz.c
%C%_fuzz_LDADD = $(FUZZ_LIBS)
endif
EXTRA_DIST += %D%/corpus
