libinternal_la_SOURCES += \
	%D%/catalog.c %D%/catalog.h
