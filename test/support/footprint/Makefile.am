FOOTPRINT_LIBS = %D%/libfootprint.la
check_LTLIBRARIES += %D%/libfootprint.la
%C%_libfootprint_la_SOURCES = %D%/footprint.c %D%/footprint.h
