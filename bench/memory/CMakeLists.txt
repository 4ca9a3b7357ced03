# It reads jemalloc's statistics, and the sanitizers bring their own malloc.
if(NOT ACKLINE_SANITIZE)
  ackline_add_bench(memory SOURCES memory.c LIBRARIES bench-pipelines)
endif()
