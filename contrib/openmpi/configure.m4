# The plug-in needs Open MPI's internal headers, which not every installation has.
AC_ARG_WITH([openmpi], [AS_HELP_STRING([--with-openmpi@<:@=PREFIX@:>@],
    [build the plug-in for this Open MPI (default: the one that pkg-config finds, if any)])])
AC_ARG_WITH([openmpi-plugindir], [AS_HELP_STRING([--with-openmpi-plugindir=DIR],
    [where to install that plug-in (default: among Open MPI's own if PREFIX is /usr or /usr/local,
     or holds Open MPI; otherwise LIBDIR/pinpool/openmpi)])],
    [AS_CASE([$withval], [/*], [], [AC_MSG_ERROR([--with-openmpi-plugindir needs a full path])])])

# pp_openmpi_config_of MODULE OPTION
pp_openmpi_config_of() {
    AS_CASE([$with_openmpi],
        [/*], [PKG_CONFIG_PATH="$with_openmpi/lib/pkgconfig:$with_openmpi/lib64/pkgconfig" \
                   $PKG_CONFIG "$[]@"],
        [$PKG_CONFIG "$[]@"]) 2>&AS_MESSAGE_LOG_FD
}

# Sets the flags, or else pp_openmpi_lack.
pp_find_openmpi() {
    AS_CASE([$with_openmpi],
        [no], [pp_openmpi_lack="left out"; return],
        [yes | ""], [],
        [/*], [test -f "$with_openmpi/lib/pkgconfig/ompi-c.pc" ||
               test -f "$with_openmpi/lib64/pkgconfig/ompi-c.pc" ||
               { pp_openmpi_lack="$with_openmpi has no lib/pkgconfig/ompi-c.pc"; return; }],
        [pp_openmpi_lack="$with_openmpi is not a full path"; return])
    pp_openmpi_version=$(pp_openmpi_config_of ompi-c --modversion)
    AS_CASE([$pp_openmpi_version],
        [4.1.* | 5.0.*], [],
        [""], [pp_openmpi_lack="install libopenmpi-dev"; return],
        [pp_openmpi_lack="Open MPI $pp_openmpi_version is neither 4.1 nor 5.0"; return])

    pp_include=$(pp_openmpi_config_of ompi-c --variable=includedir)
    OPENMPI_CFLAGS="$(pp_openmpi_config_of ompi-c --cflags) -I$pp_include/openmpi"
    # The headers of 5.0 include PMIx's, and two that it does not install.
    AS_CASE([$pp_openmpi_version], [5.*],
        [OPENMPI_CFLAGS="$OPENMPI_CFLAGS $(pp_openmpi_config_of pmix --cflags)"
         OPENMPI_CFLAGS="$OPENMPI_CFLAGS -idirafter $srcdir/contrib/openmpi/stand-ins"])
    OPENMPI_CFLAGS=$(AS_ECHO([" $OPENMPI_CFLAGS"]) | sed 's/ -I/ -isystem /g')
    OPENMPI_LIBS=$(pp_openmpi_config_of ompi-c --libs)
    pp_libdir=$(pp_openmpi_config_of ompi-c --variable=libdir)
    OPAL_LIBS="-L$pp_libdir -lopen-pal"
    OPAL_SONAME=$($OBJDUMP -p "$pp_libdir/libopen-pal.so" 2>&1 | sed -n 's/^ *SONAME *//p')
    test -n "$OPAL_SONAME" || { pp_openmpi_lack="$pp_libdir has no libopen-pal.so"; return; }

    pp_saved_cppflags=$CPPFLAGS pp_saved_libs=$LIBS
    CPPFLAGS="$CPPFLAGS $OPENMPI_CFLAGS" LIBS="$OPAL_LIBS $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <opal_config.h>
#include <opal/mca/rcache/base/base.h>
#include <opal/util/proc.h>]], [[return opal_rcache_base_framework.framework_refcnt;]])],
        [], [pp_openmpi_lack="Open MPI $pp_openmpi_version lacks internal headers: see --with-devel-headers"])
    CPPFLAGS=$pp_saved_cppflags LIBS=$pp_saved_libs
}

# Sets openmpidir, where the plug-in goes, and pp_openmpi_own, the folder that Open MPI searches.
# An installation in a private prefix writes nothing outside it.
pp_place_plugin() {
    pp_openmpi_prefix=$(pp_openmpi_config_of ompi-c --variable=exec_prefix)
    pp_openmpi_own=$("$pp_openmpi_prefix/bin/ompi_info" --parsable --path pkglibdir \
        2>&AS_MESSAGE_LOG_FD | sed -n 's/^path:pkglibdir://p')
    AS_CASE([$prefix:$pp_openmpi_own],
        [NONE:/* | /usr:/* | /usr/local:/* | "$prefix:$prefix"/*], [openmpidir=$pp_openmpi_own],
        [openmpidir='${pkglibdir}/openmpi'])
    openmpidir=${with_openmpi_plugindir:-$openmpidir}
}

AC_MSG_CHECKING([for Open MPI and its internal headers])
pp_openmpi_lack=
pp_find_openmpi
AC_MSG_RESULT([${pp_openmpi_lack:-yes}])
AS_IF([test -z "$pp_openmpi_lack"], [
    pp_place_plugin
    PP_SUMMARY([Open MPI plug-in], [yes (for $pp_openmpi_version)])
    AS_IF([test "$openmpidir" = "$pp_openmpi_own"],
        [PP_SUMMARY([], [It goes in Open MPI's own folder, $openmpidir.])],
        [PP_SUMMARY([], [Open MPI will not find it by itself: see docs/openmpi.md, or use pinpool-run.])])],
    [test "${with_openmpi:-no}" != no],
    [AC_MSG_ERROR([--with-openmpi: $pp_openmpi_lack. Without the plug-in, MPI jobs can use pinpool-run.])],
    [PP_SUMMARY([Open MPI plug-in], [no ($pp_openmpi_lack)])
     PP_SUMMARY([], [MPI jobs can use pinpool-run instead: see docs/run.md.])])
AM_CONDITIONAL([HAVE_OPENMPI], [test -z "$pp_openmpi_lack"])
AM_CONDITIONAL([PLUGIN_IN_OPENMPI], [test "$openmpidir" = "$pp_openmpi_own"])
AM_CONDITIONAL([DEBIAN_OPENMPI5],
    [test -f /etc/debian_version && test "$pp_openmpi_prefix:${pp_openmpi_version%%.*}" = /usr:5])
AC_SUBST([openmpidir])
AC_SUBST([OPENMPI_CFLAGS])
AC_SUBST([OPENMPI_LIBS])
AC_SUBST([OPAL_LIBS])
AC_SUBST([OPAL_SONAME])
