if BUILD_pin_verbs
if HAVE_RDMACM
noinst_PROGRAMS += %D%/stream_send %D%/stream_check
%C%_stream_send_SOURCES = %D%/stream_send.c %D%/message.h
%C%_stream_send_CPPFLAGS = $(AM_CPPFLAGS) $(RDMACM_CFLAGS) $(VERBS_CFLAGS)
%C%_stream_send_LDADD = libpinpool.la $(RDMACM_LIBS) $(VERBS_LIBS)
%C%_stream_send_LDFLAGS = -no-install
%C%_stream_check_SOURCES = %D%/stream_check.c %D%/message.h
%C%_stream_check_CPPFLAGS = $(AM_CPPFLAGS) $(RDMACM_CFLAGS) $(VERBS_CFLAGS)
%C%_stream_check_LDADD = $(RDMACM_LIBS) $(VERBS_LIBS)
endif
endif
