if(NOT TARGET ackline::otlp)
  return()
endif()

pkg_check_modules(bench_http REQUIRED IMPORTED_TARGET libmicrohttpd)
ackline_add_bench(tracing SOURCES tracing.c collector.c
                  LIBRARIES bench-pipelines ackline::otlp PkgConfig::bench_http)
