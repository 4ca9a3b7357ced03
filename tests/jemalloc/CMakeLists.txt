# The sanitizers bring their own malloc.
if(ACKLINE_SANITIZE)
  return()
endif()

pkg_check_modules(test_jemalloc REQUIRED IMPORTED_TARGET jemalloc)
ackline_add_test(jemalloc SOURCES adapter.c LIBRARIES PkgConfig::test_jemalloc ackline-test-support)
