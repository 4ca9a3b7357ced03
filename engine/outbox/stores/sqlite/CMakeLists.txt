ackline_add_library(sqlite
  SOURCES connection.c files.c open.c overwrite.c reserve.c run.c space.c statements.c watcher.c
          ${sql_store_sources}
  REQUIRES sqlite3>=3.31
  DESCRIPTION "Ackline's outbox in a SQLite file")
