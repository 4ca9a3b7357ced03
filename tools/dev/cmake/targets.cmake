# How every library and program in the project is compiled.

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_definitions(_GNU_SOURCE)

if(ACKLINE_SANITIZE)
  add_compile_options(-fsanitize=${ACKLINE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ACKLINE_SANITIZE})
endif()

function(ackline_strict_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow -Wformat=2
                         $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes -Wmissing-prototypes>
                         $<$<BOOL:${ACKLINE_WERROR}>:-Werror>)
endfunction()

# ackline_add_library(NAME SOURCES file... [REQUIRES pkg-config-module...] [USES name...]
#                     [DESCRIPTION text])
#
# NAME "ackline" is the core. Any other, say "kafka", makes libackline-kafka, which links the core.
# The sources are compiled once, in <library>-objects, for both ackline::NAME (shared) and
# ackline::NAME_static. Both are installed, with <library>.pc and a place in the CMake package.
# USES names our other libraries that it calls.
function(ackline_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "DESCRIPTION" "SOURCES;REQUIRES;USES")
  set(library ackline-${name})
  if(name STREQUAL "ackline")
    set(library ackline)
  endif()

  set(dependencies Threads::Threads)
  if(arg_REQUIRES)
    pkg_check_modules(ackline_${name}_needs REQUIRED IMPORTED_TARGET GLOBAL ${arg_REQUIRES})
    # Once installed, plain linker flags: only a host that links this archive has to satisfy them.
    list(APPEND dependencies $<BUILD_INTERFACE:PkgConfig::ackline_${name}_needs>)
    foreach(flag IN LISTS ackline_${name}_needs_LDFLAGS)
      list(APPEND dependencies $<INSTALL_INTERFACE:${flag}>)
    endforeach()
  endif()
  set(headers ${PROJECT_SOURCE_DIR}/engine/include)

  add_library(${library}-objects OBJECT ${arg_SOURCES})
  set_target_properties(${library}-objects PROPERTIES
                        POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${library}-objects PRIVATE ${headers} ${PROJECT_SOURCE_DIR})
  target_compile_options(${library}-objects PRIVATE -fno-semantic-interposition -fno-plt
                         $<$<CONFIG:>:-O2>)
  target_link_libraries(${library}-objects PRIVATE ${dependencies})
  ackline_strict_warnings(${library}-objects)

  add_library(${library}-shared SHARED $<TARGET_OBJECTS:${library}-objects>)
  add_library(${library}-static STATIC $<TARGET_OBJECTS:${library}-objects>)
  add_library(ackline::${name} ALIAS ${library}-shared)
  add_library(ackline::${name}_static ALIAS ${library}-static)
  set_target_properties(${library}-shared PROPERTIES
                        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  # Fork handlers, ours and liburcu's, cannot be taken back, so dlclose must leave the code mapped.
  target_link_options(${library}-shared PRIVATE LINKER:-z,nodelete)
  set(exports ${PROJECT_SOURCE_DIR}/tools/dev/cmake/exports.map)
  target_link_options(${library}-shared PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${library}-shared PROPERTIES LINK_DEPENDS ${exports})

  foreach(kind shared static)
    set_target_properties(${library}-${kind} PROPERTIES OUTPUT_NAME ${library})
    target_include_directories(${library}-${kind} INTERFACE $<BUILD_INTERFACE:${headers}>)
    target_link_libraries(${library}-${kind} PRIVATE ${dependencies})
    foreach(used IN LISTS arg_USES)
      target_link_libraries(${library}-${kind} PRIVATE ackline-${used}-${kind})
    endforeach()
    if(NOT name STREQUAL "ackline")
      target_link_libraries(${library}-${kind} PUBLIC ackline-${kind})
    endif()
  endforeach()

  if(ACKLINE_INSTALL)
    ackline_install_library(${name} ${library} "${arg_DESCRIPTION}" "${arg_REQUIRES}" "${arg_USES}")
  endif()
endfunction()
