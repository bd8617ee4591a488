EXTRA_DIST += %D%/test_blobs.sh %D%/test_host.sh %D%/test_stream.sh %D%/test_verbs.sh
HOST_TESTS += %D%/test_host.sh
if BUILD_pin_verbs
VERBS_TESTS += %D%/test_verbs.sh
if HAVE_RDMACM
GUEST_TESTS += %D%/test_blobs.sh %D%/test_stream.sh
endif
endif
