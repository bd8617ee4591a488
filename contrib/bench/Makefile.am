EXTRA_DIST += %D%/measure.h %D%/no_pins.h %D%/run %D%/write-page %D%/message-cost.gnuplot

BENCHMARKS =
.PHONY: bench-programs
bench-programs: $(BENCHMARKS)
