EXTRA_DIST += %D%/applications/run %D%/applications/debian.sh %D%/applications/other_ucx.sh \
	%D%/applications/debian-packages.txt %D%/applications/water.nw %D%/applications/revoke.c \
	%D%/applications/coarrays.f90 %D%/applications/shmem_puts.c
EXTRA_DIST += %D%/run %D%/enter-root %D%/installed %D%/in-fresh-root %D%/system-wide %D%/on-rhel8
