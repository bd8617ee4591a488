EXTRA_DIST += %D%/launchers.sh %D%/moved.sh %D%/moved_tree.sh %D%/slurm_cluster.sh \
	%D%/daemons.txt %D%/packages.txt

if HAVE_JANSSON
if BUILD_pin_verbs
HOST_TESTS += %D%/launchers.sh %D%/moved.sh
endif
endif
