set terminal svg size 960,760
set multiplot layout 2,2
set logscale y
set format y "%g"
set ylabel "µs"
set xrange [0.8:4.2]
set xtics ("p50" 1, "p99" 2, "p99.9" 3, "p99.99" 4)
place(metric) = sum [i = 1:4] (word(metric, 2) eq word("p50 p99 p99.9 p99.99", i) ? i : 0)
do for [span in "send confirm"] {
    do for [rate in "1000 100000"] {
        set title sprintf("%s, %s a second", \
                          span eq "send" ? "Inside the send" : "From due to confirmed", rate)
        plot for [subject in subjects("paced")] lines("paced", "rate:".rate, subject, span." p.*") \
            using (place(strcol(4))):5 smooth unique with linespoints title subject
    }
}
unset multiplot
