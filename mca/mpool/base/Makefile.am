libinternal_la_SOURCES += \
	%D%/blocks.c \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/channel.c \
	%D%/channel.h \
	%D%/channel_open.c \
	%D%/channel_threads.c \
	%D%/chunks.c \
	%D%/device.c \
	%D%/dmabuf.c \
	%D%/explain.c \
	%D%/limits.c \
	%D%/live_file.c \
	%D%/live_file.h \
	%D%/live_format.h \
	%D%/mirrors.c \
	%D%/mirrors.h \
	%D%/open.c \
	%D%/pool.h \
	%D%/print_stats.c \
	%D%/publish.c \
	%D%/publish.h \
	%D%/query.c \
	%D%/register.c \
	%D%/resource.c \
	%D%/resource.h \
	%D%/share.c \
	%D%/shrink.c
if BUILD_pin_uring
libinternal_la_SOURCES += %D%/uring_pool.c
endif
if BUILD_pin_verbs
libinternal_la_SOURCES += %D%/verbs_pool.c
endif
