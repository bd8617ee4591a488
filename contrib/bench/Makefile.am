EXTRA_DIST += %D%/measure.h %D%/run
