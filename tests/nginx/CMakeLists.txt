if(NOT TARGET ackline-nginx)
  return()
endif()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

# nginx_test(AREA [SLOW] [LAUNCHER command...] [ENVIRONMENT name=value...]) runs test_AREA.py.
# The packaged nginx cannot load a sanitized module.
function(nginx_test area)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LAUNCHER;ENVIRONMENT")
  ackline_add_script_test(nginx-${area} NO_SANITIZERS ${arg_UNPARSED_ARGUMENTS}
    COMMAND ${arg_LAUNCHER} env PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests/servers
            ACKLINE_NGINX_MODULE=$<TARGET_FILE:ackline-nginx> ${arg_ENVIRONMENT}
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
endif()

if(TARGET ackline::rabbitmq)
  # Debian's python3-pika is for Debian's Python.
  set(Python3_EXECUTABLE /usr/bin/python3)
  nginx_test(rabbitmq SLOW LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq run)
endif()

if(TARGET ackline::postgres)
  nginx_test(postgres SLOW LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres)
  nginx_test(silent_store SLOW LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres)
endif()

if(TARGET ackline::otlp)
  nginx_test(traces)
endif()
