# Debian's Zydis has no pkg-config file. ZydisDecoderDecodeFull is from version 4.
AC_ARG_WITH([zydis], [AS_HELP_STRING([--without-zydis], [build without the decoder for x86-64])])
have_zydis=no
AS_IF([test "$host_cpu" = x86_64], [
    AS_IF([test "$with_zydis" != no],
        [AC_CHECK_LIB([Zydis], [ZydisDecoderDecodeFull], [have_zydis=yes])])
    AS_IF([test "$have_zydis" = yes], [PP_SUMMARY([zydis], [yes])],
        [test "$with_zydis" = yes], [AC_MSG_ERROR([--with-zydis needs Zydis 4 (Debian: libzydis-dev)])],
        [PP_SUMMARY([zydis], [no, so nothing is cached by default (install libzydis-dev)])])])
AM_CONDITIONAL([HAVE_ZYDIS], [test "$have_zydis" = yes])
AM_CONDITIONAL([HOST_AARCH64], [test "$host_cpu" = aarch64])
