EXTRA_DIST += %D%/find-mpirun.sh %D%/without-rdma.sh %D%/check-openmpi5 \
	%D%/stand-ins/opal/mca/threads/pthreads/threads_pthreads_mutex.h \
	%D%/stand-ins/opal/mca/threads/pthreads/threads_pthreads_threads.h

if HAVE_OPENMPI
LINT_CPPFLAGS += $(OPENMPI_CFLAGS) -DPP_OMPI_POOL=rdma
OPENMPI_PLUGIN_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CFLAGS)
OPENMPI_PLUGIN_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
# nodelete: Open MPI calls the allocator and the cache after it has unloaded their file.
# auxiliary is a dependency that may be missing. Python loads Open MPI privately, so we must name its
# library; but another release must still be able to load us, so that we can decline.
# Every job loads us, so we must find libpinpool even if nobody has run ldconfig.
OPENMPI_PLUGIN_LDFLAGS = -module -avoid-version -Wl,-z,nodelete -Wl,--auxiliary=$(OPAL_SONAME) \
	$(if $(MOVABLE),-Xlinker -rpath=$(libdir)) $(call run_path_from,$(openmpidir))
OPENMPI_PLUGIN_LIBS = %D%/libadapter.la contrib/caps/libcaps.la libpinpool.la -ldl

noinst_LTLIBRARIES += %D%/libadapter.la
%C%_libadapter_la_SOURCES = %D%/plugin.h %D%/allocator.c %D%/beneath.c %D%/gpu.c %D%/host.c \
	%D%/other_caches.c %D%/params.c %D%/progress.c %D%/rcache.c %D%/selection.c %D%/stock.c \
	%D%/transport.c %D%/transports.c
%C%_libadapter_la_CPPFLAGS = $(OPENMPI_PLUGIN_CPPFLAGS) $(VERBS_CFLAGS)
%C%_libadapter_la_CFLAGS = $(OPENMPI_PLUGIN_CFLAGS)
if HAVE_VERBS
%C%_libadapter_la_SOURCES += %D%/rdma_device.c
%C%_libadapter_la_LIBADD = $(VERBS_LIBS)
else
%C%_libadapter_la_SOURCES += %D%/no_rdma_device.c
endif

openmpi_LTLIBRARIES = %D%/mca_mpool_rdma.la %D%/mca_mpool_grdma.la

%C%_mca_mpool_rdma_la_SOURCES = %D%/component.c
%C%_mca_mpool_rdma_la_CPPFLAGS = $(OPENMPI_PLUGIN_CPPFLAGS) -DPP_OMPI_POOL=rdma
%C%_mca_mpool_rdma_la_CFLAGS = $(OPENMPI_PLUGIN_CFLAGS)
%C%_mca_mpool_rdma_la_LDFLAGS = $(OPENMPI_PLUGIN_LDFLAGS)
%C%_mca_mpool_rdma_la_LIBADD = $(OPENMPI_PLUGIN_LIBS)

%C%_mca_mpool_grdma_la_SOURCES = %D%/component.c
%C%_mca_mpool_grdma_la_CPPFLAGS = $(OPENMPI_PLUGIN_CPPFLAGS) -DPP_OMPI_POOL=grdma
%C%_mca_mpool_grdma_la_CFLAGS = $(OPENMPI_PLUGIN_CFLAGS)
%C%_mca_mpool_grdma_la_LDFLAGS = $(OPENMPI_PLUGIN_LDFLAGS)
%C%_mca_mpool_grdma_la_LIBADD = $(OPENMPI_PLUGIN_LIBS)

# Open MPI tries to load whatever looks like a component, so .libs will not do as a search path.
OPENMPI_UNINSTALLED = %D%/components/mca_mpool_rdma.so %D%/components/mca_mpool_grdma.so
noinst_SCRIPTS = $(OPENMPI_UNINSTALLED)
CLEANFILES += $(OPENMPI_UNINSTALLED)
$(OPENMPI_UNINSTALLED): $(openmpi_LTLIBRARIES)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../.libs/$(@F) $@ && touch $@

if DEBIAN_OPENMPI5
dist_pkglibexec_SCRIPTS = %D%/divert-pmix-params
if PLUGIN_IN_OPENMPI
# Under DESTDIR, this is left to the scripts of the package that is being made.
install-data-local:
	test -n '$(DESTDIR)' || $(srcdir)/%D%/divert-pmix-params add
uninstall-local:
	test -n '$(DESTDIR)' || $(srcdir)/%D%/divert-pmix-params remove
endif
endif
endif
