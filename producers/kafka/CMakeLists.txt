ackline_add_library(kafka
  SOURCES client.c deadline_queue.c handle.c kafka.c outcome.c record.c retries.c settings.c
          topics.c
  REQUIRES rdkafka>=2.0.2
  DESCRIPTION "Ackline's Kafka producer")
