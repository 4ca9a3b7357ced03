ackline_add_library(postgres
  SOURCES connect.c connection.c open.c run.c statements.c url.c ${sql_store_sources}
  REQUIRES libpq
  DESCRIPTION "Ackline's outbox in PostgreSQL")
