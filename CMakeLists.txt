cmake_minimum_required(VERSION 3.21)
project(ackline VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Lock-free in-process message dispatch with one confirmation per message")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(ACKLINE_BUILD_COMMAND "Build the ackline command" ${PROJECT_IS_TOP_LEVEL})
option(ACKLINE_BUILD_TESTS "Build the tests" OFF)
option(ACKLINE_BUILD_BENCH "Build the benchmarks" OFF)
option(ACKLINE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(ACKLINE_WERROR "Treat warnings in the source as errors" OFF)
set(ACKLINE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

include(tools/dev/cmake/targets.cmake)
include(tools/dev/cmake/install.cmake)
include(tools/dev/cmake/optional.cmake)

add_subdirectory(engine)
add_subdirectory(engine/outbox/stores)

# Optional libraries: one ackline_add_optional line each.
ackline_add_optional(KAFKA producers/kafka REQUIRES rdkafka>=2.0.2)
ackline_add_optional(OTLP engine/otlp REQUIRES libcurl>=7.80 libprotobuf-c PROGRAMS protoc-c)
ackline_add_optional(RABBITMQ producers/rabbitmq REQUIRES librabbitmq openssl>=3.0 libxxhash)

# After every library: it links those that are built.
add_subdirectory(engine/url)

if(PROJECT_IS_TOP_LEVEL)
  set(ACKLINE_NGINX_SOURCE /usr/share/nginx/src CACHE PATH "The headers of Debian's nginx-dev")
  ackline_add_optional(NGINX tools/nginx FILES ${ACKLINE_NGINX_SOURCE}/conf_flags)
endif()

if(ACKLINE_BUILD_COMMAND)
  add_subdirectory(tools/command)
endif()

if(ACKLINE_INSTALL AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(tools/debian)
endif()

if(ACKLINE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(ACKLINE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
