# A host that builds Ackline itself. fetch-content.sh writes its source.
cmake_minimum_required(VERSION 3.21)
project(host C)

include(FetchContent)
FetchContent_Declare(ackline GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(ackline)

get_directory_property(definitions COMPILE_DEFINITIONS)
if(CMAKE_BUILD_TYPE OR CMAKE_C_STANDARD OR CMAKE_RUNTIME_OUTPUT_DIRECTORY OR definitions)
  message(FATAL_ERROR "Ackline changed its host's settings.")
endif()

foreach(suffix "" _static)
  add_executable(example${suffix} example.c)
  target_link_libraries(example${suffix} PRIVATE ackline::ackline${suffix})
endforeach()
