HOST_TESTS += %D%/manual.sh
EXTRA_DIST += %D%/manual.sh %D%/packages.txt
