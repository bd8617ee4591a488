libinternal_la_SOURCES += \
	%D%/blocks.c \
	%D%/catalog.c \
	%D%/catalog.h \
	%D%/channel.c \
	%D%/channel.h \
	%D%/channel_threads.c \
	%D%/counters.c \
	%D%/explain.c \
	%D%/live_format.h \
	%D%/message.c \
	%D%/message.h \
	%D%/mirrors.c \
	%D%/mirrors.h \
	%D%/open.c \
	%D%/pin_or_copy.c \
	%D%/pool.h \
	%D%/register.c \
	%D%/report.c \
	%D%/resource.c \
	%D%/resource.h \
	%D%/shrink.c \
	%D%/stream.c \
	%D%/stream.h
if BUILD_pin_uring
libinternal_la_SOURCES += %D%/uring.c
endif
if BUILD_pin_verbs
libinternal_la_SOURCES += %D%/verbs.c
endif
