if(TARGET ackline::sqlite AND TARGET ackline::postgres)
  ackline_add_bench(outbox
    SOURCES backlog.c keys.c latency.c main.c postgres.c relay.c sqlite.c throughput.c
    LIBRARIES ackline::sqlite ackline::postgres PkgConfig::ackline_sqlite_needs
              PkgConfig::ackline_postgres_needs
    LAUNCHER ${PROJECT_SOURCE_DIR}/tests/servers/postgres --durable)
endif()
