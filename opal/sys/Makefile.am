libinternal_la_SOURCES += \
	%D%/cgroup.c %D%/cgroup.h \
	%D%/environment.c %D%/environment.h \
	%D%/launcher.c %D%/launcher.h \
	%D%/lines.c %D%/lines.h \
	%D%/page_locks.c %D%/page_locks.h \
	%D%/process.c %D%/process.h \
	%D%/ram.c %D%/ram.h \
	%D%/rdma.c %D%/rdma.h \
	%D%/rings.c %D%/rings.h \
	%D%/root.c %D%/root.h \
	%D%/topology.h

if HAVE_HWLOC
libinternal_la_SOURCES += %D%/topology_hwloc.c
libinternal_la_CPPFLAGS += $(HWLOC_CFLAGS)
libinternal_la_LIBADD += $(HWLOC_LIBS)
else
libinternal_la_SOURCES += %D%/topology_none.c
endif
