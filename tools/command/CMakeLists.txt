pkg_check_modules(command_needs REQUIRED IMPORTED_TARGET GLOBAL jansson inih
                  libmicrohttpd>=0.9.71 libutf8proc)

# Apart from the program, so that the tests can link it again around a faulty engine.
add_library(ackline-command-objects OBJECT
            command.c console.c health_log.c histogram.c input.c jsonl.c kafka_options.c kcat_json.c
            line_reader.c main.c message_options.c metrics_server.c options.c outbox.c outbox_rows.c
            outbox_stats.c output.c place_index.c relay.c relay_config.c relay_plan.c
            relay_service.c send.c send_all.c send_direct.c send_outbox.c signals.c span_tree.c
            summary.c target.c text_file.c tracing.c)
target_link_libraries(ackline-command-objects
                      PUBLIC ackline-url PkgConfig::command_needs Threads::Threads)
ackline_strict_warnings(ackline-command-objects)
add_subdirectory(bench)
add_subdirectory(stress)

if(TARGET ackline::otlp_static)
  target_compile_definitions(ackline-command-objects PRIVATE ACKLINE_WITH_OTLP)
  target_link_libraries(ackline-command-objects PUBLIC ackline::otlp_static)
endif()

# Debian's inih takes its longest line from a variable; elsewhere it is fixed when inih is built.
include(CheckLibraryExists)
check_library_exists(inih ini_max_line "" AKL_HAVE_INI_MAX_LINE)
target_compile_definitions(ackline-command-objects
                           PRIVATE $<$<BOOL:${AKL_HAVE_INI_MAX_LINE}>:AKL_HAVE_INI_MAX_LINE>)

add_executable(ackline-command)
set_target_properties(ackline-command PROPERTIES OUTPUT_NAME ackline)
target_link_libraries(ackline-command PRIVATE ackline-command-objects)

# The sanitizers bring their own malloc.
if(NOT ACKLINE_SANITIZE)
  pkg_check_modules(command_jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(ackline-command PRIVATE PkgConfig::command_jemalloc)
endif()

if(ACKLINE_INSTALL)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Command)
  install(TARGETS ackline-command)
  install(FILES completion.bash RENAME ackline
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

  # The page is made by running the command.
  if(NOT CMAKE_CROSSCOMPILING AND NOT ACKLINE_SANITIZE)
    set(manual ${CMAKE_CURRENT_BINARY_DIR}/ackline.1)
    add_custom_command(OUTPUT ${manual} DEPENDS ackline-command make-manual VERBATIM
                       COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual
                               $<TARGET_FILE:ackline-command> ${manual})
    add_custom_target(ackline-manual ALL DEPENDS ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  endif()
endif()
