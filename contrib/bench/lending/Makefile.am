if HAVE_URING
LENDING_BENCHMARK = %D%/bench-lending
check_PROGRAMS += $(LENDING_BENCHMARK)
%C%_bench_lending_SOURCES = %D%/bench.h %D%/job.c %D%/main.c %D%/overhead.c %D%/sharing.c
%C%_bench_lending_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_bench_lending_LDADD = libpinpool.la $(URING_LIBS)
%C%_bench_lending_LDFLAGS = -no-install
endif
BENCHMARKS += $(LENDING_BENCHMARK)
