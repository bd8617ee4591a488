EXTRA_DIST += %D%/compare
