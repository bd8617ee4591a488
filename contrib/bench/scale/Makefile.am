check_PROGRAMS += %D%/scale
%C%_scale_SOURCES = %D%/scale.h %D%/blocks.c %D%/calls.c %D%/main.c %D%/mutex.c %D%/rows.c \
	%D%/scenes.c
%C%_scale_LDADD = libpinpool.la -ldl
%C%_scale_LDFLAGS = -no-install
BENCHMARKS += %D%/scale
