check_PROGRAMS += %D%/scripted_peer
HOST_TESTS += %D%/sockets.sh %D%/bad_input.sh
VERBS_TESTS += %D%/verbs.sh
GUEST_TESTS += %D%/guest.sh
EXTRA_DIST += %D%/bad_input.sh %D%/common.sh %D%/guest.sh %D%/packages.txt %D%/sockets.sh \
	%D%/verbs.sh
