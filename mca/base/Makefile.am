libinternal_la_SOURCES += \
	%D%/components.c \
	%D%/frameworks.c \
	%D%/internal.h \
	%D%/loader.c \
	%D%/mca.c \
	%D%/mca.h \
	%D%/param_file.c \
	%D%/params.c \
	%D%/select.c \
	%D%/settings.c \
	%D%/sources.c \
	%D%/warn_once.c \
	%D%/warn_once.h
