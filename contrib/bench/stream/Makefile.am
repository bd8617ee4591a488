check_PROGRAMS += %D%/stream
%C%_stream_LDADD = libpinpool.la
%C%_stream_LDFLAGS = -no-install
BENCHMARKS += %D%/stream
