# For a test that runs an MPICH job under pinpool-run.
PKG_CHECK_MODULES([MPICH], [mpich], [pp_mpich=yes], [pp_mpich=no])
AM_CONDITIONAL([HAVE_MPICH], [test "$pp_mpich" = yes])
