# PP_SUMMARY(WHAT, FINDING): a line of the summary that ends configure.
AC_DEFUN([PP_SUMMARY], [pp_summary="$pp_summary
$(printf '  %-22s %s' "$1" "$2")"])

# PP_OPTIONAL_PACKAGE(name, NAME, PKG-CONFIG-MODULE, DEBIAN-PACKAGE)
# Gives --with-name, $have_name, NAME_CFLAGS, NAME_LIBS, and HAVE_NAME for both C and automake.
AC_DEFUN([PP_OPTIONAL_PACKAGE], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $3])])
have_$1=no
AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$3], [have_$1=yes], [:])])
AS_IF([test "$have_$1" = yes],
    [AC_DEFINE([HAVE_$2], [1], [$3 is used.])
     PP_SUMMARY([$1], [yes])],
    [test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $3 (Debian: $4)])],
    [test "$with_$1" = no], [PP_SUMMARY([$1], [no (left out)])],
    [PP_SUMMARY([$1], [no (install $4)])])
AM_CONDITIONAL([HAVE_$2], [test "$have_$1" = yes])])

# PP_COMPONENT(framework, name, SHELL-CONDITION, WHY-NOT)
# Puts the component in the library if the condition holds; BUILD_framework_name tells automake.
AC_DEFUN([PP_COMPONENT], [
AS_IF([$3],
    [pp_components="$pp_components X($1, $2)"
     PP_SUMMARY([$1 $2], [yes])],
    [pp_left_out="$pp_left_out X($1, $2, \"$4\")"
     PP_SUMMARY([$1 $2], [no ($4)])])
AM_CONDITIONAL([BUILD_$1_$2], [$3])])
