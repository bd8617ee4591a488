LINT_TESTS += %D%/style.sh %D%/tidy.sh
HOST_TESTS += %D%/structure.sh
EXTRA_DIST += %D%/sources.sh %D%/style.sh %D%/tidy.sh %D%/structure.sh %D%/packages.txt
