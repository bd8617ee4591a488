libinternal_la_SOURCES += \
	%D%/allocator.c %D%/allocator.h \
	%D%/central.c %D%/central.h \
	%D%/chunk.c %D%/chunk.h \
	%D%/free_runs.c %D%/free_runs.h \
	%D%/placement.h \
	%D%/run.h \
	%D%/shadow.c %D%/shadow.h \
	%D%/size_class.h \
	%D%/thread_cache.c %D%/thread_cache.h

if HAVE_HWLOC
libinternal_la_SOURCES += %D%/placement_hwloc.c
libinternal_la_CPPFLAGS += $(HWLOC_CFLAGS)
libinternal_la_LIBADD += $(HWLOC_LIBS)
else
libinternal_la_SOURCES += %D%/placement_none.c
endif
