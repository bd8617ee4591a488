if BUILD_pin_uring
check_PROGRAMS += %D%/shared
%C%_shared_LDADD = libpinpool.la
%C%_shared_LDFLAGS = -no-install
BENCHMARKS += %D%/shared
endif
