set multiplot layout 1,2
set logscale x 4
set xrange [0.8:20]
set yrange [0:*]
set xlabel "Sender threads"
set ylabel "Million confirmed messages a second"
# A subject keeps its colour, though an older build has no batches.
all = subjects("single")
place(subject) = sum [i = 1:words(all)] (word(all, i) eq subject ? i : 0)
do for [job in "single batch"] {
    set title job eq "single" ? "Single sends" : "Batches of 64"
    plot for [subject in subjects(job)] lines(job, ".*", subject, "M messages/s") \
        using (row_number(strcol(2))):5:6:7 with yerrorlines linetype place(subject) title subject
}
unset multiplot
