# The switches of the libraries that a host may leave out. To add one, say Kafka:
#
# 1. In the top CMakeLists.txt:  ackline_add_optional(KAFKA producers/kafka REQUIRES rdkafka)
# 2. In that folder's:           ackline_add_library(kafka SOURCES ... REQUIRES rdkafka
#                                                    DESCRIPTION "...")
#    It makes and installs ackline::kafka and ackline::kafka_static.
# 3. In tests/kafka/CMakeLists.txt: return() unless TARGET ackline::kafka, then ackline_add_test,
#    with SLOW or NO_SANITIZERS where they apply (see tests/CMakeLists.txt).
# 4. Its Debian packages go in tools/dev/packages/build.txt, and its servers and clients in test.txt.
# 5. Its row goes in docs/building.md, and its licence in docs/dependencies.md.

set(ACKLINE_WITH_ALL AUTO CACHE STRING
    "Each ACKLINE_WITH_ switch left at AUTO: ON, OFF, or AUTO to build what can be built")

# ackline_add_optional(NAME FOLDER [REQUIRES pkg-config-module...] [PROGRAMS name...] [FILES path...])
#
# Adds FOLDER under the switch ACKLINE_WITH_<NAME>: ON, OFF, or AUTO for "if all it needs is here".
function(ackline_add_optional name folder)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "REQUIRES;PROGRAMS;FILES")
  set(switch ACKLINE_WITH_${name})
  set(${switch} AUTO CACHE STRING "Build ${folder}: ON, OFF or AUTO")
  set(wanted "${${switch}}")
  if(wanted STREQUAL "AUTO")
    set(wanted "${ACKLINE_WITH_ALL}")
  endif()
  if(NOT wanted)
    message(STATUS "${switch}: off")
    return()
  endif()

  set(missing "")
  foreach(module IN LISTS arg_REQUIRES)
    unset(ackline_probe_FOUND CACHE)
    pkg_check_modules(ackline_probe QUIET ${module})
    if(NOT ackline_probe_FOUND)
      list(APPEND missing "the pkg-config module ${module}")
    endif()
  endforeach()
  foreach(program IN LISTS arg_PROGRAMS)
    find_program(${program}_path ${program} NO_CACHE)
    if(NOT ${program}_path)
      list(APPEND missing "the program ${program}")
    endif()
  endforeach()
  foreach(file IN LISTS arg_FILES)
    if(NOT EXISTS ${file})
      list(APPEND missing "the file ${file}")
    endif()
  endforeach()
  list(JOIN missing ", " missing)

  if(NOT missing)
    message(STATUS "${switch}: on")
    add_subdirectory(${folder})
  elseif(wanted STREQUAL "AUTO")
    message(STATUS "${switch}: off, for want of ${missing}")
  else()
    message(FATAL_ERROR "${switch} is on, and needs ${missing}. Install it (the Debian packages "
                        "are listed in tools/dev/packages), or pass -D${switch}=OFF.")
  endif()
endfunction()
