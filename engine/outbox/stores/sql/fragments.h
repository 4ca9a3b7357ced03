/* The SQL that both dialects' statements are built from. States are those of ackline_row_state. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQL_FRAGMENTS_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQL_FRAGMENTS_H

/* clang-format off */

/* Each partial index's condition, which a statement must repeat to use it. */
#define READY "state = 0 AND partition IS NOT NULL"
#define UNADOPTED "partition IS NULL"
#define TIMED "state BETWEEN 1 AND 2"
#define TRIPPED "state = 3"
#define BLOCKER "state BETWEEN 1 AND 5 AND key <> ''"
#define COMPLETED "state = 6"

/* A statement's "row" result. */
#define AKL_SQL_ROW_COLUMNS(body)                                                                  \
    "sequence, state, destination, id, topic, key, type, " body ", headers, context, reason, "     \
    "created_at, due_at, partition, attempts, crashes, claim"

/* For AKL_SQL_ADOPT, and for AKL_SQL_CLEAR, which that must not undo. */
#define AKL_SQL_WAIT_UNTIL_DUE "state = CASE WHEN state = 0 AND due_at > $1 THEN 1 ELSE state END"
#define AKL_SQL_DUE_IF_UNADOPTED(zero)                                                             \
    "due_at = CASE WHEN partition IS NULL THEN " zero " ELSE due_at END"

/* The keys whose oldest row is BEHIND, from each one's `sequence`, `key` and `state`. */
#define AKL_SQL_STRANDED(rows)                                                                     \
    "SELECT min(sequence) FROM (" rows ") AS keyed GROUP BY key "                                  \
    "HAVING min(sequence) = min(sequence) FILTER (WHERE state = 4) LIMIT $3"

#define AKL_SQL_BACKLOG(rows_with_size)                                                            \
    "SELECT destination, count(*) FILTER (WHERE state < 5), count(*) FILTER (WHERE state = 2), "   \
    "count(*) FILTER (WHERE state = 5), count(*) FILTER (WHERE state = 6), "                       \
    "sum(size) FILTER (WHERE state < 5), min(created_at) FILTER (WHERE state < 5) "                \
    "FROM (" rows_with_size ") AS sized GROUP BY destination ORDER BY destination"

/* The distinct topics in the index of tripped rows, found by one probe for each. */
#define AKL_SQL_TRIPPED_TOPICS(from) \
    "WITH RECURSIVE topics(found, number) AS (SELECT $2, 0 UNION ALL" \
    "    SELECT (SELECT topic" from " AND destination = $1 AND topic > found" \
    "        ORDER BY topic LIMIT 1), number + 1" \
    "    FROM topics WHERE found IS NOT NULL AND number < $3)" \
    " SELECT found FROM topics WHERE found IS NOT NULL AND number > 0 ORDER BY number"

/* The same for the destinations in an index. `empty` is that text, in their collation. */
#define AKL_SQL_DESTINATIONS(name, empty, from) \
    name "(found) AS (SELECT " empty " UNION ALL SELECT (SELECT destination" from \
    " AND destination > found ORDER BY destination LIMIT 1) FROM " name " WHERE found IS NOT NULL)"

/* `any` is the dialect's macro for whether a FROM clause has a row. */
#define AKL_SQL_UNSERVED(any, empty, from_ready, from_unadopted, from_timed) \
    "WITH RECURSIVE " AKL_SQL_DESTINATIONS("ready", empty, from_ready) ", " \
        AKL_SQL_DESTINATIONS("unadopted", empty, from_unadopted) ", " \
        AKL_SQL_DESTINATIONS("timed", empty, from_timed) \
    " SELECT found FROM (SELECT found FROM ready" \
    "    UNION SELECT found FROM unadopted" \
    "        WHERE " any(from_unadopted " AND destination = found AND state = 0") \
    "    UNION SELECT found FROM timed" \
    "        WHERE " any(from_timed " AND destination = found AND due_at <= $1") ") AS waiting" \
    " WHERE found <> '' AND NOT EXISTS (" \
    "    SELECT 1 FROM ackline_instances WHERE destination = found AND expires_at > $2)"

/* clang-format on */

#endif
