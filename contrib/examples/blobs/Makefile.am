if BUILD_pin_verbs
if HAVE_RDMACM
noinst_PROGRAMS += %D%/blob_server %D%/blob_client
%C%_blob_server_SOURCES = %D%/blob_server.c %D%/blobs.h
%C%_blob_server_CPPFLAGS = $(AM_CPPFLAGS) $(LIBEVENT_CFLAGS) $(RDMACM_CFLAGS) $(VERBS_CFLAGS)
%C%_blob_server_LDADD = libpinpool.la $(LIBEVENT_LIBS) $(RDMACM_LIBS) $(VERBS_LIBS)
%C%_blob_server_LDFLAGS = -no-install
%C%_blob_client_SOURCES = %D%/blob_client.c %D%/blobs.h
%C%_blob_client_CPPFLAGS = $(AM_CPPFLAGS) $(RDMACM_CFLAGS) $(VERBS_CFLAGS)
%C%_blob_client_LDADD = libpinpool.la $(RDMACM_LIBS) $(VERBS_LIBS)
%C%_blob_client_LDFLAGS = -no-install
endif
endif
