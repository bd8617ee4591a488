if HAVE_JANSSON
check_PROGRAMS += %D%/crowd
%C%_crowd_LDADD = libpinpool.la
%C%_crowd_LDFLAGS = -no-install
BENCHMARKS += %D%/crowd
endif
