if(TARGET ackline::kafka)
  ackline_add_bench(outage SOURCES caller.c mock.c outage.c LIBRARIES bench-kafka-subjects)
endif()
