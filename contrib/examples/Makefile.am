EXTRA_DIST += %D%/README.md %D%/cmake/CMakeLists.txt %D%/cmake/send_twice.cpp

noinst_PROGRAMS += %D%/own_device
%C%_own_device_LDADD = libpinpool.la
%C%_own_device_LDFLAGS = -no-install

if BUILD_pin_uring
noinst_PROGRAMS += %D%/uring_cat
%C%_uring_cat_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
%C%_uring_cat_LDADD = libpinpool.la $(URING_LIBS)
%C%_uring_cat_LDFLAGS = -no-install
endif

if BUILD_pin_verbs
noinst_PROGRAMS += %D%/verbs_write
%C%_verbs_write_SOURCES = %D%/verbs_write.c %D%/loopback.c %D%/loopback.h
%C%_verbs_write_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_verbs_write_LDADD = libpinpool.la $(VERBS_LIBS)
%C%_verbs_write_LDFLAGS = -no-install
endif
