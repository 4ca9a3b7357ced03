if(NOT TARGET ackline::kafka)
  return()
endif()

add_library(ackline-kafka-cluster OBJECT cluster.c fixture.c thread_start.c)
if(ACKLINE_SANITIZE MATCHES thread)
  target_sources(ackline-kafka-cluster PRIVATE c11_threads.c)
endif()
target_link_libraries(ackline-kafka-cluster
                      PUBLIC ackline::kafka ackline-conformance-stage PkgConfig::ackline_kafka_needs)

ackline_add_test(conformance-kafka SOURCES $<TARGET_OBJECTS:ackline-conformance>
                 LIBRARIES ackline-conformance-network ackline-kafka-cluster)
ackline_add_test(kafka SOURCES options.c records.c LIBRARIES ackline-kafka-cluster)
ackline_add_test(kafka-starting SOURCES starting.c LIBRARIES ackline-kafka-cluster)
ackline_add_test(kafka-bad-days SOURCES bad_days.c LIBRARIES ackline-kafka-cluster)
ackline_add_test(kafka-faults SLOW SOURCES faults.c LIBRARIES ackline-kafka-cluster)

if(NOT TARGET ackline-command)
  return()
endif()

find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
ackline_add_script_test(kafka-command SLOW NO_SANITIZERS
                        COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/command.py
                                $<TARGET_FILE:ackline-command> $<TARGET_FILE:mock-kafka>)
ackline_add_script_test(kafka-scripted SLOW
                        COMMAND env WITH_SQLITE=$<TARGET_EXISTS:ackline::sqlite>
                                ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/scripted.py
                                $<TARGET_FILE:ackline-command>)
