ackline_add_library(rabbitmq
  SOURCES confirms.c link.c lookup.c output.c publish.c rabbitmq.c session.c settings.c stream.c
          tls.c trouble.c
  REQUIRES librabbitmq openssl libxxhash
  DESCRIPTION "Ackline's RabbitMQ producer")
