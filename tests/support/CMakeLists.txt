# Link ackline-test-support and include <tests/support/support.h>.
add_library(ackline-test-support STATIC allocator.c clock.c loopback.c recorders.c sync.c)
target_include_directories(ackline-test-support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ackline-test-support
                      PUBLIC ackline::ackline PkgConfig::criterion Threads::Threads)
