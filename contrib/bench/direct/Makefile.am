if BUILD_pin_uring
check_PROGRAMS += %D%/direct
%C%_direct_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_direct_LDADD = libpinpool.la $(URING_LIBS)
%C%_direct_LDFLAGS = -no-install
BENCHMARKS += %D%/direct
endif
