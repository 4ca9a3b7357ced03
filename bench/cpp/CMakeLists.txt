ackline_add_bench(cpp SOURCES cpp.c completions.cpp LIBRARIES bench-pipelines)
set_target_properties(bench-cpp PROPERTIES CXX_STANDARD 20)
