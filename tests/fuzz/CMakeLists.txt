# The fuzzers bring their own sanitizers. They link the shared core for its error texts.
foreach(target amqp_url headers jsonl kcat_json lines metrics otlp_pairs relay_config traceparent)
  if((target STREQUAL "amqp_url" AND NOT TARGET ackline::rabbitmq) OR
     (target STREQUAL "otlp_pairs" AND NOT TARGET ackline::otlp) OR
     (target MATCHES "jsonl|kcat_json|relay_config" AND NOT ACKLINE_BUILD_COMMAND))
    continue()
  endif()
  ackline_add_script_test(fuzz-${target} SLOW NO_SANITIZERS COMMAND
                          ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${target})
  list(APPEND sources ${target}.c)
endforeach()

# Never built: it tells clang-tidy and editors how the targets are compiled.
add_library(fuzz-targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(fuzz-targets PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(fuzz-targets PRIVATE ackline::ackline)
