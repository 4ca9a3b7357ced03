/*
 * Opening producers and stores from URLs. Link ackline-url, which brings each broker and store
 * that was built.
 */
#ifndef ACKLINE_URL_H
#define ACKLINE_URL_H

#include <ackline/outbox.h>
#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

/**
 * One setting. When a name repeats, the last one holds. Any value can come from elsewhere:
 *
 *     {"env.NAME", "VARIABLE"}   NAME is the environment variable, which must be set
 *     {"file.NAME", "PATH"}      NAME is the file's text, up to 1 MiB, less a byte-order mark and a
 *                                final line ending
 *
 * Both are read once, by the call that takes them. No login comes from the environment unasked,
 * except through libpq's own PG* variables.
 */
typedef struct ackline_property {
    const char *name, *value;
} ackline_property;

/**
 * Add the producer that `url` names: kafka://, amqp://, amqps://, or memory://, which acks and
 * discards. Does not touch the network.
 *
 * Threads:   any, while no other thread changes the environment.
 * Ownership: it copies what it keeps. `properties` may be NULL when `count` is zero.
 *
 * @retval ACKLINE_INVALID The URL or a property is wrong, or the scheme was not built. After any
 *                         failure `*out` is NULL, and no error text holds a password.
 */
ACKLINE_API ackline_status ackline_producer_open(ackline_engine *engine, const char *url,
                                                 const ackline_property *properties, size_t count,
                                                 ackline_producer **out);

/** The same, starting from `options`, which may be NULL. Properties override them. */
ACKLINE_API ackline_status ackline_producer_open_with(ackline_engine *engine, const char *url,
                                                      const ackline_producer_options *options,
                                                      const ackline_property *properties,
                                                      size_t count, ackline_producer **out);

/**
 * Open the store that `url` names, sqlite:PATH or postgresql://..., and wait for its database.
 * Threads and ownership are as for ackline_producer_open. The engine must outlive the store.
 *
 *     create          make the file and the tables if they are missing; default true
 *     join            add the tables to a SQLite file that has others; default false
 *     timeout_ms      the store's `timeout_ns`
 *     user, password  PostgreSQL; they replace the URL's
 *     schema, hints   PostgreSQL; see ackline_postgres_options
 *
 * @retval ACKLINE_INVALID As for ackline_producer_open.
 * @retval ACKLINE_STORE   The database cannot be reached or used.
 */
ACKLINE_API ackline_status ackline_store_open(ackline_engine *engine, const char *url,
                                              const ackline_property *properties, size_t count,
                                              ackline_store **out);

ACKLINE_END_DECLS

#endif
