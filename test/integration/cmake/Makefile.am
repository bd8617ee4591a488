HOST_TESTS += %D%/package.sh
EXTRA_DIST += %D%/package.sh %D%/owners.cpp %D%/const_buffers.c %D%/packages.txt
