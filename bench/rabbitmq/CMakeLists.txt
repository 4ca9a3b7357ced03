if(NOT TARGET ackline::rabbitmq)
  return()
endif()

ackline_add_bench(rabbitmq SOURCES rabbitmq.c
                  LIBRARIES ackline::rabbitmq PkgConfig::ackline_rabbitmq_needs
                  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/rabbitmq run)
