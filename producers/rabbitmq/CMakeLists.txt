ackline_add_library(rabbitmq
  SOURCES confirms.c error.c health.c link.c login.c lookup.c output.c properties.c publish.c
          rabbitmq.c refusals.c resends.c returns.c routes.c session.c settings.c stream.c tls.c
          url.c
  REQUIRES librabbitmq openssl>=3.0 libxxhash
  DESCRIPTION "Ackline's RabbitMQ producer")
