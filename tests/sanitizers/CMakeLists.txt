# Proof that a sanitized run can fail: each fault, inside a Criterion test, must turn it red.
ackline_add_test_program(faults SOURCES faults.c)

function(expect_report sanitizer fault text)
  if(ACKLINE_SANITIZE MATCHES ${sanitizer})
    add_test(NAME sanitizers-catch-${fault}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/expect-report ${text}
                     $<TARGET_FILE:test-faults> --filter fault/${fault})
  endif()
endfunction()

expect_report(address leak "detected memory leaks")
expect_report(undefined overflow "signed integer overflow")
expect_report(thread race "data race")
