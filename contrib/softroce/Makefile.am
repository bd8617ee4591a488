EXTRA_DIST += %D%/README.md %D%/packages.txt %D%/run %D%/kernel.sh %D%/backports.sh %D%/qemu.sh \
	%D%/guest/init %D%/guest/job
