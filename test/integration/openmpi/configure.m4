# For a test that registers through libfabric and UCX, as Open MPI's transports do.
PKG_CHECK_MODULES([LOWER_CACHES], [libfabric ucx-uct], [pp_lower_caches=yes], [pp_lower_caches=no])
AM_CONDITIONAL([HAVE_LOWER_CACHES], [test "$pp_lower_caches" = yes])
