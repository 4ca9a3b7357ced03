if(NOT TARGET ackline::kafka)
  return()
endif()

# Shared with the group "outage".
add_library(bench-kafka-subjects STATIC engine.c loop.c subject.c)
target_link_libraries(bench-kafka-subjects PUBLIC ackline::kafka PkgConfig::ackline_kafka_needs
                                                  bench-harness)
ackline_strict_warnings(bench-kafka-subjects)

ackline_add_bench(kafka SOURCES kafka.c LIBRARIES bench-kafka-subjects
                  LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/with-broker)
