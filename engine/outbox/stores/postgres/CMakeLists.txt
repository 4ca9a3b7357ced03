ackline_add_library(postgres
  SOURCES connection.c open.c run.c statements.c ${sql_store_sources}
  REQUIRES libpq
  DESCRIPTION "Ackline's outbox in PostgreSQL")
