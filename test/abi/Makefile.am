HOST_TESTS += %D%/abi.sh
EXTRA_DIST += %D%/abi.sh %D%/baseline %D%/components.c %D%/packages.txt

.PHONY: abi-baseline
abi-baseline: libpinpool.la
	CC='$(CC)' $(srcdir)/%D%/abi.sh --refresh
