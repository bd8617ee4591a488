EXTRA_DIST += %D%/test_host.sh %D%/test_verbs.sh
HOST_TESTS += %D%/test_host.sh
if BUILD_pin_verbs
VERBS_TESTS += %D%/test_verbs.sh
endif
