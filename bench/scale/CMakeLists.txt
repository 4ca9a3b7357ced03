ackline_add_bench(scale SOURCES scale.c LIBRARIES bench-pipelines)
