# Loaded before each plot. `figures` names the group's TSV file, whose columns are job, row,
# subject, metric, median, least and most.

set encoding utf8
set terminal svg size 960,420 dynamic noenhanced font "sans-serif,13" background "white"
set datafile separator tab
set border 3 linecolor "#555555"
set tics nomirror
set grid ytics linecolor "#cccccc"
set key below

# Told apart with any colour vision. The first is Ackline's.
colours = "#d55e00 #0072b2 #009e73 #cc79a7 #555555 #e69f00"
do for [i = 1:words(colours)] {
    set linetype i linecolor rgb word(colours, i) linewidth 2 pointtype 7 pointsize 0.6
}

# The lines of `figures` whose first four columns match these regular expressions.
lines(job, row, subject, metric) = \
    sprintf("< grep -P '^%s\\t%s\\t%s\\t%s\\t' %s", job, row, subject, metric, figures)

# A job's subjects, as words.
subjects(job) = system(sprintf("awk -F '\\t' '$1 == \"%s\" && !seen[$3]++ { printf \"%%s \", $3 }' %s", \
                               job, figures))

# The 4 of "senders:4".
row_number(row) = real(row[strstrt(row, ":") + 1:])
