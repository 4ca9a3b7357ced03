# Not a group: the jobs, and the pipelines that several groups run them on.
add_library(bench-pipelines STATIC job.c flat_out.c engine.c library.c broker.c peer.c mutex.c
            ck_ring.c atomic_queue.cpp moodycamel.cpp)
target_link_libraries(bench-pipelines PUBLIC bench-harness ${CMAKE_DL_LIBS})
ackline_strict_warnings(bench-pipelines)

# Debian 13 keeps the headers one folder deeper than Debian 12.
find_path(ACKLINE_MOODYCAMEL_HEADERS blockingconcurrentqueue.h REQUIRED
          PATH_SUFFIXES concurrentqueue/moodycamel concurrentqueue)
target_include_directories(bench-pipelines SYSTEM PRIVATE ${ACKLINE_MOODYCAMEL_HEADERS})
# GCC 14 takes the whole queue for the four-byte counter that it begins with.
set_source_files_properties(atomic_queue.cpp PROPERTIES
                            COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
