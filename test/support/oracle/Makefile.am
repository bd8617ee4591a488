# A program that uses the oracle adds ORACLE_LIBS before the library, under `if HAVE_URING`.
ORACLE_LIBS = %D%/liboracle.la $(URING_LIBS)

if HAVE_URING
check_LTLIBRARIES += %D%/liboracle.la
%C%_liboracle_la_SOURCES = %D%/oracle.c %D%/oracle.h
%C%_liboracle_la_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CFLAGS)
endif
