libinternal_la_SOURCES += \
	%D%/cache.c \
	%D%/checked.c \
	%D%/counters.h \
	%D%/cycles.c \
	%D%/entry.c \
	%D%/entry.h \
	%D%/fork.c \
	%D%/hit.h \
	%D%/internal.h \
	%D%/invalidate.c \
	%D%/merge.c \
	%D%/miss.c \
	%D%/mutex.c \
	%D%/pin.c \
	%D%/rcache.h \
	%D%/release.c \
	%D%/room.c \
	%D%/view.c \
	%D%/worker.c
