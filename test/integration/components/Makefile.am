# The library is linked in whole, since a set-group-ID program ignores LD_LIBRARY_PATH.
check_PROGRAMS += %D%/open_pool
%C%_open_pool_LDADD = libinternal.la
HOST_TESTS += %D%/outside.sh
EXTRA_DIST += %D%/outside.sh
