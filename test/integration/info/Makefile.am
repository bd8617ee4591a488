EXTRA_DIST += %D%/info.sh %D%/packages.txt
if HAVE_JANSSON
HOST_TESTS += %D%/info.sh
check_PROGRAMS += %D%/member
%C%_member_LDADD = libinternal.la
endif
