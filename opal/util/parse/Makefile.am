libinternal_la_SOURCES += \
	%D%/span.c %D%/span.h \
	%D%/spelling.c %D%/spelling.h \
	%D%/value.c %D%/value.h
