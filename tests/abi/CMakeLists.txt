ackline_add_script_test(abi-check SLOW NO_SANITIZERS
                        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/verdicts ${CMAKE_C_COMPILER})
