# Only the benchmark uses UCX. Its cache's interface differs between releases.
AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx=PREFIX],
    [the UCX to benchmark against (default: the one that pkg-config finds, if any)])])
AS_CASE([$with_ucx],
    [""|yes|no], [pp_ucx_module=ucx-ucs],
    [/*], [pp_ucx_module=$with_ucx/lib/pkgconfig/ucx-ucs.pc],
    [AC_MSG_ERROR([--with-ucx needs an absolute path, not $with_ucx])])
pp_ucx_version=
AS_IF([test "$with_ucx" != no],
    [pp_ucx_version=$($PKG_CONFIG --modversion "$pp_ucx_module" 2>&AS_MESSAGE_LOG_FD)])
AS_IF([test -n "$pp_ucx_version"], [
    pp_ucx_libdir=$($PKG_CONFIG --variable=libdir "$pp_ucx_module")
    AC_SUBST([UCX_CFLAGS], ["$($PKG_CONFIG --cflags "$pp_ucx_module" | sed 's/-I/-isystem /g')"])
    AC_SUBST([UCX_LIBS], ["-L$pp_ucx_libdir -R$pp_ucx_libdir -lucs -lucm"])
    AC_DEFINE_UNQUOTED([BENCH_UCX_VERSION], ["$pp_ucx_version"], [The UCX in the benchmark.])
    pp_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $UCX_CFLAGS"
    AC_CHECK_MEMBERS([ucs_rcache_params_t.alignment, ucs_rcache_ops_t.merge], [], [],
        [[#include <ucs/memory/rcache.h>]])
    AC_CHECK_DECLS([UCS_RCACHE_FLAG_NEED_LRU_LOCK], [], [], [[#include <ucs/memory/rcache.h>]])
    CPPFLAGS=$pp_saved_cppflags
], [test "${with_ucx:-no}" != no], [AC_MSG_ERROR([--with-ucx: pkg-config cannot find $pp_ucx_module])])
PP_SUMMARY([UCX, to benchmark], [${pp_ucx_version:-no}])
AM_CONDITIONAL([HAVE_UCX], [test -n "$pp_ucx_version"])
