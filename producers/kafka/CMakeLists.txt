ackline_add_library(kafka
  SOURCES client.c exposure.c kafka.c late.c outcome.c record.c settings.c topics.c
  REQUIRES rdkafka
  DESCRIPTION "Ackline's Kafka producer")
