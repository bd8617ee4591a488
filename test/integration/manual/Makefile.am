HOST_TESTS += %D%/manual.sh %D%/figures.sh
EXTRA_DIST += %D%/manual.sh %D%/figures.sh %D%/packages.txt
