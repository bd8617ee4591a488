if HAVE_CMOCKA
if BUILD_pin_verbs
check_PROGRAMS += %D%/test_dmabuf
NEWER_GUEST_TESTS += %D%/test_dmabuf
%C%_test_dmabuf_SOURCES = %D%/test_dmabuf.c %D%/buffers.c %D%/buffers.h
%C%_test_dmabuf_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_test_dmabuf_LDADD = $(CONNECTION_LIBS) $(PIN_TEST_LIBS) -ldl
%C%_test_dmabuf_LDFLAGS = -no-install
endif
endif
