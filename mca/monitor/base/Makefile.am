
libinternal_la_SOURCES += %D%/monitor.h %D%/internal.h %D%/known.c %D%/known.h %D%/report.c \
	%D%/running.c %D%/stack.c %D%/watch.c
