EXTRA_DIST += %D%/test_objdump.sh %D%/packages.txt

if BUILD_monitor_hooks
check_PROGRAMS += %D%/list_sites
%C%_list_sites_LDADD = libinternal.la
HOST_TESTS += %D%/test_objdump.sh
endif
