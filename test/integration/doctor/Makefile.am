%C%_host_ = %D%/origins.sh %D%/ceilings.sh %D%/enough.sh %D%/files.sh %D%/odd_input.sh %D%/live.sh \
	%D%/openmpi.sh
EXTRA_DIST += $(%C%_host_) %D%/guest.sh %D%/common.sh %D%/packages.txt

if HAVE_JANSSON
HOST_TESTS += $(%C%_host_)
if HAVE_VERBS
GUEST_TESTS += %D%/guest.sh
endif
endif
