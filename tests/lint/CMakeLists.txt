find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
ackline_add_script_test(check-includes NO_SANITIZERS
                        COMMAND ${Python3_EXECUTABLE} -B
                                ${CMAKE_CURRENT_SOURCE_DIR}/test_includes.py)
