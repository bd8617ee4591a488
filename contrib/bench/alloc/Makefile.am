check_PROGRAMS += %D%/alloc
%C%_alloc_LDADD = libpinpool.la
%C%_alloc_LDFLAGS = -no-install
BENCHMARKS += %D%/alloc
