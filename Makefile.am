# One non-recursive build: each folder's Makefile.am adds to the variables that start here.
ACLOCAL_AMFLAGS = -I config/m4
AM_MAKEFLAGS = --no-print-directory

AM_CPPFLAGS = -include pinpool_config.h -I$(srcdir) -I$(srcdir)/opal/include \
	-DPP_SYSCONFDIR='"$(sysconfdir)"'
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 $(WERROR) $(DWARF_VERSION) $(NO_LTO)

# All of the library's code, for the shared library and for tools and tests that look inside.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_SOURCES =
libinternal_la_CPPFLAGS = $(AM_CPPFLAGS)
libinternal_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden $(LTO)
libinternal_la_LIBADD = -ldl

# nodelete: hooks, thread destructors and fork handlers point into the library after a dlclose.
lib_LTLIBRARIES = libpinpool.la
libpinpool_la_SOURCES =
libpinpool_la_CFLAGS = $(libinternal_la_CFLAGS)
libpinpool_la_LIBADD = libinternal.la
libpinpool_la_LDFLAGS = -version-info 1:0:0 -Wl,--version-script=$(srcdir)/config/libpinpool.map \
	-Wl,-z,nodelete -Wl,-z,now -Wl,-Bsymbolic-functions
EXTRA_libpinpool_la_DEPENDENCIES = config/libpinpool.map

# Installed files name each other by relative paths, so that the tree can be moved. Under /usr they
# need not, and distributions forbid a run path. $(call path_from,FOLDER,PATH) gives such a path.
path_from = $(shell realpath -ms --relative-to='$(1)' '$(2)')
MOVABLE = $(filter-out /usr,$(prefix))
# $(call run_path_from,FOLDER): linker flags by which a file that is installed there finds libpinpool.
run_path_from = $(if $(MOVABLE),-Xlinker -rpath='$$ORIGIN/$(call path_from,$(1),$(libdir))')

pkgconfig_DATA = pinpool.pc
PC_PREFIX = $(if $(MOVABLE),$${pcfiledir}/$(call path_from,$(pkgconfigdir),$(prefix)),$(prefix))
pinpool.pc: config/pinpool.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]PREFIX@|$(PC_PREFIX)|' -e 's|[@]VERSION@|$(VERSION)|' \
		-e 's|[@]LIBDIR_FROM_PREFIX@|$(call path_from,$(prefix),$(libdir))|' \
		-e 's|[@]INCLUDEDIR_FROM_PREFIX@|$(call path_from,$(prefix),$(includedir))|' $< >$@

include_HEADERS =
pkginclude_HEADERS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
dist_man_MANS =
dist_doc_DATA =
CLEANFILES = pinpool.pc
EXTRA_DIST = autogen.sh config/libpinpool.map config/pinpool.pc.in LICENSE README.md \
	.ci/run .clang-format .clang-tidy .shellcheckrc \
	contrib/quickstart debian/changelog debian/control debian/copyright debian/rules \
	debian/source/format debian/libpinpool1.install debian/libpinpool-dev.examples \
	debian/libpinpool-dev.install debian/pinpool-openmpi.install debian/pinpool-tools.install \
	debian/pinpool-openmpi.postinst debian/pinpool-openmpi.prerm \
	rpm/pinpool.spec rpm/rpmlint.toml

# cmocka programs and TAP scripts. VERBS_TESTS need an RDMA device, real or in the Soft-RoCE guest;
# GUEST_TESTS run in that guest for the sake of its kernel, or to be root on a throwaway machine.
HOST_TESTS =
VERBS_TESTS =
GUEST_TESTS =
# These run there under the kernel of Debian's backports, which has on-demand paging and udmabuf.
NEWER_GUEST_TESTS =
# For `make lint` and `make check WITH_LINT=1`. clang-tidy reads every file with these same flags.
LINT_TESTS =
LINT_CPPFLAGS = $(LIBEVENT_CFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) $(CMOCKA_CFLAGS)

include config/folders.am
