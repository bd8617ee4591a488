# The chart of the README, from the file "costs" that write-page makes.
set terminal svg size 720,400 font "sans-serif,13" background "white" name "message_cost"
set title "On a device that is a model"
set logscale xy
set grid ytics linecolor "#dddddd" linetype 1
set border 3
set tics nomirror
unset mytics
set xrange [200:3.5e8]
set xtics ("256 B" 2**8, "4 KiB" 2**12, "64 KiB" 2**16, "1 MiB" 2**20, "16 MiB" 2**24, "256 MiB" 2**28)
set ytics ("10 ns" 0.01, "100 ns" 0.1, "1 us" 1, "10 us" 10, "100 us" 100, "1 ms" 1e3, "10 ms" 1e4, "100 ms" 1e5)
set xlabel "Size of the message"
set ylabel "Cost to its sender (lower is better)"
set key top left reverse Left
plot "costs" using 1:3 title "registering each time" with lines linewidth 2 linecolor "#d55e00", \
     "" using 1:4 title "pinpool stream, a new buffer" with linespoints linewidth 2 pointtype 6 linecolor "#0072b2", \
     "" using 1:5 title "pinpool stream, a buffer that is reused" with linespoints linewidth 2 pointtype 7 linecolor "#009e73", \
     "" using 1:2 title "copying" with lines linewidth 2 dashtype 2 linecolor "black"
