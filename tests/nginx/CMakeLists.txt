if(NOT TARGET ackline-nginx)
  return()
endif()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(environment PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/servers
                ACKLINE_NGINX_MODULE=$<TARGET_FILE:ackline-nginx>)

# The packaged nginx takes AddressSanitizer by preloading. ThreadSanitizer needs the whole program.
if(ACKLINE_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(APPEND environment ACKLINE_ASAN_RUNTIME=${runtime}
                          "PATH=${CMAKE_CURRENT_SOURCE_DIR}/asan:$ENV{PATH}")
elseif(ACKLINE_SANITIZE)
  return()
endif()

# nginx_test(AREA [SLOW] [NO_SANITIZERS] [LAUNCHER command...] [ENVIRONMENT name=value...]) runs
# test_AREA.py.
function(nginx_test area)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAUNCHER;ENVIRONMENT")
  ackline_add_script_test(nginx-${area} ${arg_UNPARSED_ARGUMENTS}
    COMMAND ${arg_LAUNCHER} env ${environment} ${arg_ENVIRONMENT}
            ${Python3_EXECUTABLE} -B -m unittest test_${area})
endfunction()

nginx_test(requests)
nginx_test(workers)

if(TARGET ackline::sqlite)
  nginx_test(handover)
endif()

if(TARGET ackline::kafka AND TARGET ackline::sqlite)
  set(with_kafka ENVIRONMENT ACKLINE_MOCK_KAFKA=$<TARGET_FILE:mock-kafka>)
  nginx_test(configuration ${with_kafka})
  nginx_test(bad_days SLOW ${with_kafka})
  nginx_test(kafka SLOW ${with_kafka})
  nginx_test(durable SLOW ${with_kafka})
  foreach(area shaping log_phase lines secrets lua)
    nginx_test(${area} SLOW ${with_kafka})
  endforeach()
  ackline_add_script_test(nginx-added-module SLOW NO_SANITIZERS
    COMMAND env ${environment} ACKLINE_MOCK_KAFKA=$<TARGET_FILE:mock-kafka>
            ${CMAKE_CURRENT_SOURCE_DIR}/with-added-module ${ACKLINE_NGINX_SOURCE}
            ${Python3_EXECUTABLE} -B -m unittest test_lua.Example)
endif()

if(TARGET ackline::rabbitmq)
  # Debian's python3-pika is for Debian's Python.
  set(Python3_EXECUTABLE /usr/bin/python3)
  nginx_test(rabbitmq SLOW NO_SANITIZERS LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq run)
endif()

if(TARGET ackline::postgres)
  nginx_test(postgres SLOW NO_SANITIZERS LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres)
  nginx_test(silent_store SLOW NO_SANITIZERS LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres)
endif()

if(TARGET ackline::otlp)
  nginx_test(traces)
endif()
