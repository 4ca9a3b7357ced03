ackline_add_library(kafka
  SOURCES admin.c backlog.c brokers.c client.c credentials.c deadline_queue.c handle.c health.c
          interceptors.c kafka.c new_topics.c outcome.c record.c reports.c resend.c retries.c
          settings.c size_limits.c topics.c verdicts.c
  REQUIRES rdkafka>=2.0.2
  DESCRIPTION "Ackline's Kafka producer")
