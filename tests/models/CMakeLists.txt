foreach(model breaker close pool pump ring tally)
  ackline_add_script_test(model-${model} SLOW NO_SANITIZERS COMMAND
                          ${CMAKE_CURRENT_SOURCE_DIR}/verify ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
endforeach()
