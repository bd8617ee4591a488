libinternal_la_SOURCES += \
	%D%/backing.c \
	%D%/mappings.c %D%/mappings.h \
	%D%/maps_file.c \
	%D%/methods.h \
	%D%/objects.c %D%/objects.h \
	%D%/probe.c %D%/shared_file.c \
	%D%/raw_syscall.c %D%/raw_syscall.h
