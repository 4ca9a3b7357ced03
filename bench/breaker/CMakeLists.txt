ackline_add_bench(breaker SOURCES breaker.c locked_table.c)
