EXTRA_DIST += %D%/first_day.sh %D%/launchers.sh %D%/moved.sh %D%/moved_tree.sh \
	%D%/slurm_cluster.sh %D%/ci-packages.txt %D%/packages.txt

if HAVE_JANSSON
if BUILD_pin_verbs
HOST_TESTS += %D%/launchers.sh %D%/moved.sh
VERBS_TESTS += %D%/first_day.sh
endif
endif
