EXTRA_DIST += %D%/formats.sh %D%/fixtures %D%/packages.txt

if HAVE_JANSSON
HOST_TESTS += %D%/formats.sh
check_PROGRAMS += %D%/stand_in
%C%_stand_in_LDFLAGS = -no-install
endif
