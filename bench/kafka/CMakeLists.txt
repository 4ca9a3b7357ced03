if(TARGET ackline::kafka)
  ackline_add_bench(kafka SOURCES engine.c kafka.c loop.c
                    LIBRARIES ackline::kafka PkgConfig::ackline_kafka_needs)
endif()
