PKG_CHECK_MODULES([SECCOMP], [libseccomp], [have_seccomp=yes], [have_seccomp=no])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])
