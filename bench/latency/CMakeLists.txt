ackline_add_bench(latency SOURCES latency.c LIBRARIES bench-pipelines)
