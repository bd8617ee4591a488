EXTRA_DIST += %D%/run %D%/installed %D%/in-fresh-root
