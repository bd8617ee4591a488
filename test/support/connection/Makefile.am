# A program that uses a connection adds CONNECTION_LIBS, under `if BUILD_pin_verbs`.
CONNECTION_LIBS = %D%/libconnection.la $(VERBS_LIBS)

if HAVE_CMOCKA
if BUILD_pin_verbs
check_LTLIBRARIES += %D%/libconnection.la
%C%_libconnection_la_SOURCES = %D%/connection.c %D%/connection.h
%C%_libconnection_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
endif
endif
