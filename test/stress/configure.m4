# PP_SANITIZER(CONDITIONAL, name): can the stress test be built with -fsanitize=name?
AC_DEFUN([PP_SANITIZER], [
AC_CACHE_CHECK([for -fsanitize=$2], [pp_cv_sanitize_$2], [
    pp_saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS -fsanitize=$2"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [pp_cv_sanitize_$2=yes], [pp_cv_sanitize_$2=no])
    CFLAGS=$pp_saved_cflags])
AM_CONDITIONAL([$1], [test "$pp_cv_sanitize_$2" = yes])])

PP_SANITIZER([STRESS_ASAN], [address])
PP_SANITIZER([STRESS_UBSAN], [undefined])
PP_SANITIZER([STRESS_TSAN], [thread])
