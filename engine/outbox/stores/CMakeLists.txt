target_sources(ackline-objects PRIVATE memory/leases.c memory/admin.c memory/store.c
               memory/sweeping.c memory/table.c memory/tree.c)

# The logic of a SQL store. Each SQL library compiles its own copy, since none of it is exported.
set(sql_store_sources sql/appending.c sql/attributes.c sql/buffered.c sql/fetching.c sql/leases.c
    sql/admin.c sql/adopting.c sql/statements.c sql/store.c sql/backlog.c sql/transaction.c
    sql/writing.c)
list(TRANSFORM sql_store_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

ackline_add_optional(SQLITE sqlite REQUIRES sqlite3>=3.31)
ackline_add_optional(POSTGRES postgres REQUIRES libpq)
