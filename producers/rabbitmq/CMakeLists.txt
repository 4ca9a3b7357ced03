ackline_add_library(rabbitmq
  SOURCES confirms.c error.c link.c lookup.c output.c publish.c rabbitmq.c session.c settings.c
          stream.c tls.c
  REQUIRES librabbitmq openssl>=3.0 libxxhash
  DESCRIPTION "Ackline's RabbitMQ producer")
