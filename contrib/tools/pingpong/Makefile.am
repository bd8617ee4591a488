bin_PROGRAMS += %D%/pinpool-pingpong

# It calls the library as any program does. From the rest of the tree it takes only these.
%C%_pinpool_pingpong_SOURCES = \
	opal/util/parse/value.c opal/util/parse/span.c opal/util/text.c
%C%_pinpool_pingpong_SOURCES += \
	%D%/buffers.c %D%/buffers.h \
	%D%/channel.c %D%/channel.h \
	%D%/clock.h \
	%D%/crew.c %D%/crew.h \
	%D%/failure.c %D%/failure.h \
	%D%/link.c %D%/link.h \
	%D%/main.c \
	%D%/options.c %D%/options.h \
	%D%/protocol.c %D%/protocol.h \
	%D%/report.h %D%/report_table.c \
	%D%/rounds.c %D%/rounds.h \
	%D%/sides.c %D%/sides.h \
	%D%/sweep.c %D%/sweep.h \
	%D%/transfer.c %D%/transfer.h \
	%D%/transport.h %D%/transport_socket.c \
	%D%/wait.c %D%/wait.h
%C%_pinpool_pingpong_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS)
%C%_pinpool_pingpong_LDFLAGS = $(call run_path_from,$(bindir))
%C%_pinpool_pingpong_LDADD = libpinpool.la $(LIBEVENT_LIBS)

if HAVE_JANSSON
%C%_pinpool_pingpong_SOURCES += %D%/report_json.c
%C%_pinpool_pingpong_CPPFLAGS += $(JANSSON_CFLAGS)
%C%_pinpool_pingpong_LDADD += $(JANSSON_LIBS)
endif

if HAVE_URING
%C%_pinpool_pingpong_SOURCES += %D%/transport_uring.c
%C%_pinpool_pingpong_CPPFLAGS += $(URING_CFLAGS)
%C%_pinpool_pingpong_LDADD += $(URING_LIBS)
endif

if HAVE_VERBS
if HAVE_RDMACM
%C%_pinpool_pingpong_SOURCES += \
	%D%/transport_verbs.c %D%/verbs.h %D%/verbs_connection.c %D%/verbs_device.c
%C%_pinpool_pingpong_CPPFLAGS += $(RDMACM_CFLAGS) $(VERBS_CFLAGS)
%C%_pinpool_pingpong_LDADD += $(RDMACM_LIBS) $(VERBS_LIBS)
endif
endif
