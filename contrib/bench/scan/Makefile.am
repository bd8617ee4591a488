check_PROGRAMS += %D%/scan
%C%_scan_LDADD = libpinpool.la -ldl
%C%_scan_LDFLAGS = -no-install
BENCHMARKS += %D%/scan
