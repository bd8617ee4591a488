check_PROGRAMS += %D%/bench-loop
%C%_bench_loop_SOURCES = %D%/bench.h %D%/main.c %D%/server.c %D%/timings.c
%C%_bench_loop_LDADD = libpinpool.la
%C%_bench_loop_LDFLAGS = -no-install
BENCHMARKS += %D%/bench-loop
