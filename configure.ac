AC_PREREQ([2.69])
AC_INIT([pinpool], [0.3.0])
AC_CONFIG_SRCDIR([opal/include/pinpool.h])
AC_CONFIG_AUX_DIR([config/aux])
AC_CONFIG_MACRO_DIRS([config/m4])
AC_CONFIG_HEADERS([pinpool_config.h])
m4_include([config/pinpool.m4])

AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_USE_SYSTEM_EXTENSIONS
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [assert the lock rules and invariants])])
AS_IF([test "$enable_debug" = yes], [AC_DEFINE([PP_DEBUG], [1], [Assert invariants.])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

# valgrind before 3.20 gives up on the DWARF 5 that clang writes.
AC_CHECK_DECL([__clang__], [AC_SUBST([DWARF_VERSION], [-fdebug-default-version=4])])

# A miss runs through a dozen small files, and is a fifth faster if they are optimised as one. The
# objects also hold ordinary code, so that tools and tests link without that cost. One partition,
# because the hooks' assembler text names C symbols.
AC_CACHE_CHECK([for link-time optimisation], [pp_cv_lto], [
    pp_cflags=$CFLAGS
    pp_cv_lto="-flto -flto-partition=one -ffat-lto-objects"
    CFLAGS="$pp_cv_lto -Werror $CFLAGS"
    AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])], [], [pp_cv_lto=no])
    CFLAGS=$pp_cflags])
AS_IF([test "$pp_cv_lto" != no], [AC_SUBST([LTO], [$pp_cv_lto]) AC_SUBST([NO_LTO], [-fno-lto])])

AC_CACHE_CHECK([whether the C library is recent enough], [pp_cv_recent_libc], [
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
        #include <limits.h>
        #if defined(__GLIBC__) && __GLIBC__ * 1000 + __GLIBC_MINOR__ < 2028
        #error too old
        #endif
        int recent;]])], [pp_cv_recent_libc=yes], [pp_cv_recent_libc=no])])
AS_IF([test "$pp_cv_recent_libc" = no], [AC_MSG_ERROR([glibc 2.28 or later is required])])

PKG_CHECK_MODULES([LIBEVENT], [libevent_core >= 2.1], [],
    [AC_MSG_ERROR([libevent 2.1 or later is required (Debian: libevent-dev)])])
PP_OPTIONAL_PACKAGE([verbs], [VERBS], [libibverbs], [libibverbs-dev])
PP_OPTIONAL_PACKAGE([rdmacm], [RDMACM], [librdmacm], [librdmacm-dev])
PP_OPTIONAL_PACKAGE([uring], [URING], [liburing >= 2.3], [liburing-dev])
PP_OPTIONAL_PACKAGE([hwloc], [HWLOC], [hwloc >= 2.0], [libhwloc-dev])
PP_OPTIONAL_PACKAGE([jansson], [JANSSON], [jansson], [libjansson-dev])
PP_OPTIONAL_PACKAGE([cmocka], [CMOCKA], [cmocka], [libcmocka-dev])

m4_include([config/folders.m4])

AC_DEFINE_UNQUOTED([PP_BUILT_COMPONENTS(X)], [$pp_components], [The components in the library.])
AC_DEFINE_UNQUOTED([PP_LEFT_OUT_COMPONENTS(X)], [$pp_left_out], [The others, each with why.])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_ECHO(["
pinpool $PACKAGE_VERSION will be installed in $prefix
$pp_summary
"])
