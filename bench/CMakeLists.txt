enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(benchmark REQUIRED)

add_library(bench-harness STATIC harness/harness.cpp harness/report.cpp harness/pace.c
            harness/threads.c)
target_include_directories(bench-harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench-harness PUBLIC ackline::ackline Threads::Threads
                      PRIVATE benchmark::benchmark)
ackline_strict_warnings(bench-harness)

# The sanitizers bring their own malloc.
if(NOT ACKLINE_SANITIZE)
  pkg_check_modules(bench_jemalloc REQUIRED IMPORTED_TARGET GLOBAL jemalloc)
endif()

# bench/run reads one file for each group from here: its command, an argument on each line.
set(bench_commands ${PROJECT_BINARY_DIR}/bench/commands)
file(REMOVE_RECURSE ${bench_commands})

# ackline_add_bench(GROUP [SOURCES file...] [LIBRARIES target...] [LAUNCHER command...]
#                   [DEPENDS target...])
#
# Makes the target bench-GROUP, a group for bench/run, and a slow test that runs it with --smoke.
# GROUP is the folder's name. The group's command is LAUNCHER (say, a script that starts a server
# and runs its arguments), then the program built from SOURCES, then the harness's options. Either
# of the first two may be left out. Each *.gp in the folder is a plot: see bench/run.
function(ackline_add_bench group)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LAUNCHER;DEPENDS")
  set(target bench-${group})
  set(command ${arg_LAUNCHER})
  if(arg_SOURCES)
    add_executable(${target} ${arg_SOURCES})
    if(NOT ACKLINE_SANITIZE)
      # Kept even in a program that never names malloc itself.
      target_link_libraries(${target} PRIVATE -Wl,--push-state,--no-as-needed
                            PkgConfig::bench_jemalloc -Wl,--pop-state)
    endif()
    target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} bench-harness)
    ackline_strict_warnings(${target})
    list(APPEND command $<TARGET_FILE:${target}>)
  else()
    add_custom_target(${target} ALL)
  endif()
  if(arg_DEPENDS)
    add_dependencies(${target} ${arg_DEPENDS})
  endif()

  list(JOIN command "\n" lines)
  file(GENERATE OUTPUT ${bench_commands}/${group} CONTENT "${lines}\n")
  if(ACKLINE_BUILD_TESTS AND NOT ACKLINE_SANITIZE)
    add_test(NAME ${target} COMMAND ${command} --smoke)
    set_tests_properties(${target} PROPERTIES LABELS slow TIMEOUT 600)
  endif()
endfunction()

# Each folder is one group, and leaves itself out when what it measures is not built.
file(GLOB groups CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(group IN LISTS groups)
  cmake_path(GET group PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
