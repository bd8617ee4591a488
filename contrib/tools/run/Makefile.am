if BUILD_pin_verbs
LINT_CPPFLAGS += -DPP_PKGLIBDIR_FROM_BINDIR=__FILE__
bin_PROGRAMS += %D%/pinpool-run
%C%_pinpool_run_SOURCES = %D%/main.c %D%/program.c %D%/program.h %D%/handover.c %D%/handover.h \
	%D%/go.c %D%/go.h %D%/variables.h
%C%_pinpool_run_CPPFLAGS = $(AM_CPPFLAGS) \
	-DPP_PKGLIBDIR_FROM_BINDIR='"$(call path_from,$(bindir),$(pkglibdir))"'
%C%_pinpool_run_LDADD = contrib/caps/libcaps.la libinternal.la

# It must link with neither libibverbs nor libpinpool; see preload/libraries.c.
pkglib_LTLIBRARIES = %D%/pinpool-preload.la
%C%_pinpool_preload_la_SOURCES = %D%/preload/symbols.map %D%/attach.h %D%/preload/attach.c \
	%D%/preload/counting.c %D%/preload/counting.h \
	%D%/preload/other_caches.c %D%/preload/other_caches.h %D%/preload/rebind.c %D%/preload/rebind.h \
	%D%/preload/domains.c %D%/preload/domains.h %D%/preload/exports.h \
	%D%/preload/farewell.c %D%/preload/farewell.h %D%/preload/forecast.c %D%/preload/forecast.h \
	%D%/preload/libraries.c %D%/preload/libraries.h %D%/preload/loader.c %D%/preload/loader.h \
	%D%/preload/lookup.c %D%/preload/meter.h %D%/preload/older_glibc.c %D%/preload/own_pools.c \
	%D%/preload/pool.c %D%/preload/pool.h %D%/preload/process.c %D%/preload/process.h \
	%D%/preload/queues.c %D%/preload/refusal.c %D%/preload/refusal.h %D%/preload/regions.c \
	%D%/preload/report.c %D%/preload/report.h %D%/preload/settings.c %D%/preload/settings.h \
	%D%/preload/tags.c %D%/preload/tags.h
%C%_pinpool_preload_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
%C%_pinpool_preload_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
%C%_pinpool_preload_la_LDFLAGS = -module -avoid-version -Wl,-z,now -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/%D%/preload/symbols.map
%C%_pinpool_preload_la_LIBADD = contrib/caps/libcaps.la
EXTRA_%C%_pinpool_preload_la_DEPENDENCIES = %D%/preload/symbols.map
endif
