ackline_add_bench(confirm SOURCES confirm.c LIBRARIES bench-pipelines)
