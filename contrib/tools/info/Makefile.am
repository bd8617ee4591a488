if HAVE_JANSSON
bin_PROGRAMS += %D%/pinpool-info
%C%_pinpool_info_SOURCES = \
	%D%/budget.c \
	%D%/components.c \
	%D%/info.h \
	%D%/main.c \
	%D%/node.c \
	%D%/params.c \
	%D%/report.c
%C%_pinpool_info_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
%C%_pinpool_info_LDADD = $(TOOL_LIBS)
endif
