/*
 * The tables and statements in PostgreSQL's dialect. States are the values of ackline_row_state.
 *
 * A queue's statistics are nearly always wrong: it is analysed while empty and then takes a million
 * rows. So each statement is written to leave the planner one index that it can use:
 *
 * - Transactions turn sequential scans off.
 * - The unique index has a collation of its own, so a test of `destination` cannot use it.
 * - EXACTLY() is an equality that the planner does not see through. A join on it can only probe,
 *   and an ORDER BY that starts with its column cannot be served by the primary key.
 * - IN_STATES() tests the state without implying any partial index's condition.
 */
#include "engine/outbox/stores/postgres/connection.h"

#include "engine/outbox/stores/sql/fragments.h"

/* clang-format off */

#define EXACTLY(value) " = ANY (ARRAY[" value "])"
#define IN_STATES(states) "(" states " >> state) & 1 = 1"
#define STILL_READY IN_STATES("1")
#define STILL_BEHIND IN_STATES("16")

const char akl_postgres_schema[] =
    "CREATE TABLE ackline_schema ("
    "    version integer NOT NULL,"
    "    oldest_usable_version integer NOT NULL);"
    "INSERT INTO ackline_schema VALUES (1, 1);"
    "CREATE TABLE ackline_outbox ("
    "    sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "    due_at timestamptz NOT NULL DEFAULT 'epoch',"
    "    created_at timestamptz NOT NULL DEFAULT now(),"
    "    attempts bigint NOT NULL DEFAULT 0,"
    "    crashes bigint NOT NULL DEFAULT 0,"
    "    claim bigint NOT NULL DEFAULT 0,"
    "    partition smallint,"
    "    state smallint NOT NULL DEFAULT 0,"
    "    destination text COLLATE \"C\" NOT NULL,"
    "    id bytea,"
    "    topic bytea NOT NULL,"
    "    key bytea,"
    "    type bytea,"
    "    context bytea,"
    "    reason bytea,"
    "    headers bytea,"
    "    body bytea NOT NULL,"
    "    CONSTRAINT destination_is_1_to_255_bytes"
    "        CHECK (octet_length(destination) BETWEEN 1 AND 255),"
    "    CONSTRAINT id_is_1_to_255_bytes CHECK (length(id) BETWEEN 1 AND 255),"
    "    CONSTRAINT topic_is_1_to_255_bytes CHECK (length(topic) BETWEEN 1 AND 255),"
    "    CONSTRAINT key_is_at_most_1024_bytes CHECK (length(key) <= 1024),"
    "    CONSTRAINT state_is_0_to_6 CHECK (state BETWEEN 0 AND 6),"
    "    CONSTRAINT partition_is_left_to_the_relay"
    "        CHECK (partition IS NULL OR partition BETWEEN 0 AND 255 AND id IS NOT NULL))"
    " WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000);"
    "CREATE UNIQUE INDEX ackline_ids ON ackline_outbox (id, destination COLLATE \"POSIX\");"
    "CREATE INDEX ackline_ready ON ackline_outbox (destination, sequence) WHERE " READY ";"
    "CREATE INDEX ackline_unadopted ON ackline_outbox (destination, sequence) WHERE " UNADOPTED ";"
    "CREATE INDEX ackline_timed ON ackline_outbox (destination, due_at, sequence) WHERE " TIMED ";"
    "CREATE INDEX ackline_tripped ON ackline_outbox (destination, topic, sequence)"
    "    WHERE " TRIPPED ";"
    "CREATE INDEX ackline_blockers ON ackline_outbox (destination, key, state, sequence)"
    "    WHERE " BLOCKER ";"
    "CREATE INDEX ackline_completed ON ackline_outbox (due_at) WHERE " COMPLETED ";"
    "CREATE TABLE ackline_instances ("
    "    destination text COLLATE \"C\" NOT NULL,"
    "    instance text COLLATE \"C\" NOT NULL,"
    "    expires_at timestamptz NOT NULL,"
    "    PRIMARY KEY (destination, instance));"
    "CREATE TABLE ackline_partitions ("
    "    destination text COLLATE \"C\" NOT NULL,"
    "    partition smallint NOT NULL,"
    "    epoch bigint NOT NULL,"
    "    instance text COLLATE \"C\","
    "    PRIMARY KEY (destination, partition))";

#define FROM(condition) " FROM ackline_outbox WHERE " condition
#define INSIDE "destination" EXACTLY("$1") " AND get_byte($2, partition) = 1"
#define OLDEST_FIRST " ORDER BY destination, sequence"
#define EARLIEST_FIRST " ORDER BY destination, due_at, sequence"

/* Not EXISTS, which the planner may answer by hashing the whole index. */
#define ANY_ROW(from) "((SELECT true" from " LIMIT 1) IS NOT NULL)"
#define ANY(condition) ANY_ROW(FROM(condition))

#define FIRST_OF_KEY(destination, key, state) \
    "(SELECT sequence" FROM(BLOCKER) " AND destination" EXACTLY(destination) \
    " AND key = " key " AND state = " state OLDEST_FIRST " LIMIT 1)"

/* The sequence of a row of the key of `later` that is earlier and in one of the states $3. */
#define ITS_BLOCKER \
    "CASE WHEN $3 <> 0 AND " ANY(BLOCKER " AND destination = $1 AND key = later.key") \
    " THEN (SELECT first FROM (SELECT " FIRST_OF_KEY("$1", "later.key", "blocking") \
    "     FROM generate_series(1, 5) AS blocking WHERE ($3 >> blocking) & 1 = 1 OFFSET 0)" \
    "     AS firsts (first) WHERE first < later.sequence LIMIT 1) END"

/* A row that someone else has locked is being changed already, and waiting might deadlock. */
#define PICKED(selection) \
    " WHERE sequence = ANY (ARRAY(SELECT sequence" selection " FOR UPDATE SKIP LOCKED))"
#define MAKE_READY "UPDATE ackline_outbox SET state = 0"

/* A batch, whose first array holds sequences. */
#define ITEMS(arrays, names) \
    " unnest(" arrays ") WITH ORDINALITY AS item (target, " names "number)" \
    " WHERE sequence" EXACTLY("target")

/* A table's oid keeps the locks of outboxes in different schemas apart. */
#define LOCK(mode, table, key) \
    "SELECT pg_advisory_xact_lock" mode "('" table "'::regclass::oid::integer, " key ")"

/* libpq holds a whole result in memory, so the server stops at the byte limit. */
#define LIST_SIZE \
    "(coalesce(length(headers), 0) + CASE WHEN $5 <> 0 THEN length(body) ELSE 0 END)"
#define LIST(condition, sequence) \
    "SELECT " AKL_SQL_ROW_COLUMNS("CASE WHEN $5 <> 0 THEN body END") " FROM (" \
    " SELECT *, sum(" LIST_SIZE ") OVER (ORDER BY sequence ROWS UNBOUNDED PRECEDING) AS bytes" \
    " FROM (SELECT *" FROM(condition) sequence " > $3 AND " IN_STATES("$1") \
    " AND ($2 = '' OR destination = $2) ORDER BY " sequence " LIMIT $4) AS oldest) AS page" \
    " WHERE bytes - " LIST_SIZE " < $7 ORDER BY sequence"

/* The row of `item`'s destination and id, by the unique index. */
#define ITS_ROW "id = given_id AND destination COLLATE \"POSIX\" = given_destination"
#define PURGEABLE FROM(COMPLETED) " AND due_at BETWEEN $2 AND $1 AND ($3 = '' OR destination = $3)"

const char *const akl_postgres_texts[AKL_SQL_STATEMENTS] = {
    [AKL_SQL_READ_CLOCK] = "SELECT clock_timestamp()",

    [AKL_SQL_LOCK_HEARTBEAT] = LOCK("", "ackline_instances", "hashtext($1)"),
    [AKL_SQL_LOCK_HAND_OVER] = LOCK("", "ackline_partitions", "hashtext($1)"),
    [AKL_SQL_LOCK_FENCE] = LOCK("_shared", "ackline_partitions", "hashtext($1)"),

    [AKL_SQL_HAND_OVER] =
        "INSERT INTO ackline_partitions (destination, partition, epoch, instance)"
        " SELECT $1, partition, epoch, nullif(instance, '')"
        " FROM unnest($2, $3, $4) AS item (partition, epoch, instance)"
        " ON CONFLICT (destination, partition)"
        " DO UPDATE SET epoch = excluded.epoch, instance = excluded.instance",

    /* Unless all were stored: of the items with one destination and id, the first was, if any was.
     * They are grouped rather than joined, since the planner takes every batch to be small. */
    [AKL_SQL_INSERT] =
        "WITH stored AS ("
        "    INSERT INTO ackline_outbox (destination, id, topic, key, type, body, headers, context,"
        "        partition, state, created_at, due_at)"
        "    SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
        "    ON CONFLICT (id, destination) DO NOTHING RETURNING destination, id),"
        " outcome AS (SELECT count(*) = cardinality($1) AS whole FROM stored)"
        " SELECT generate_series(1, cardinality($1))::bigint WHERE (SELECT whole FROM outcome)"
        " UNION ALL SELECT min(number) FROM ("
        "    SELECT * FROM unnest($1, $2) WITH ORDINALITY AS item (destination, id, number)"
        "    UNION ALL SELECT *, NULL FROM stored) AS mixed"
        " WHERE NOT (SELECT whole FROM outcome)"
        " GROUP BY id, destination HAVING count(*) > count(number)",

    [AKL_SQL_COMPARE] =
        "SELECT number, differs, headers FROM unnest($1, $2, $3, $4, $5, $6, $7) AS item ("
        "    given_destination, given_id, given_topic, given_key, given_type, given_body, number),"
        " LATERAL (SELECT (topic, coalesce(key, ''), coalesce(type, ''), body)"
        "    <> (given_topic, given_key, given_type, given_body), headers" FROM(ITS_ROW) " LIMIT 1)"
        "    AS stored (differs, headers)",

    [AKL_SQL_UNDO_INSERT] =
        "DELETE" FROM("sequence = ANY (ARRAY(SELECT (SELECT sequence" FROM(ITS_ROW) ")")
        " FROM unnest($1, $2) AS item (given_destination, given_id)))",

    [AKL_SQL_HINT] = "NOTIFY ackline_outbox",

    [AKL_SQL_READ_SUMMARY] =
        "SELECT (SELECT sequence" FROM(UNADOPTED) " AND destination" EXACTLY("$1") OLDEST_FIRST
        "        LIMIT 1),"
        "    due IS NOT NULL, due, " ANY(BLOCKER " AND destination = $1")
        " FROM (SELECT (SELECT due_at" FROM(TIMED) " AND " INSIDE EARLIEST_FIRST " LIMIT 1)"
        "    OFFSET 0) AS earliest (due)",

    [AKL_SQL_READ_UNADOPTED] =
        "SELECT sequence, key, id, CASE WHEN id IS NULL THEN headers END, length(body)"
        FROM(UNADOPTED) " AND destination" EXACTLY("$1") OLDEST_FIRST " LIMIT $2 FOR UPDATE",

    [AKL_SQL_TAKE_ID] =
        "UPDATE ackline_outbox SET id = new_id FROM" ITEMS("$2, $3", "new_id, ")
        " AND NOT " ANY("id = new_id AND destination COLLATE \"POSIX\" = $1") " RETURNING number",

    [AKL_SQL_ADOPT] =
        "UPDATE ackline_outbox SET partition = new_partition, id = coalesce(id, new_id), "
        AKL_SQL_WAIT_UNTIL_DUE " FROM" ITEMS("$2, $3, $4", "new_partition, new_id, "),

    [AKL_SQL_WAKE_DUE] =
        MAKE_READY PICKED(FROM(TIMED) " AND " INSIDE " AND due_at <= $3" EARLIEST_FIRST " LIMIT $4"),

    [AKL_SQL_READ_READY] =
        "SELECT " AKL_SQL_ROW_COLUMNS("body") ", " ITS_BLOCKER " FROM ("
        "    SELECT *, sum(length(body)) OVER (" OLDEST_FIRST " ROWS UNBOUNDED PRECEDING) AS bytes"
        "    FROM (SELECT *" FROM(READY) " AND " INSIDE " AND sequence NOT IN (SELECT unnest($4))"
        "        AND sequence + 0 > $7 AND (length($8) = 0"
        "            OR position('<'::bytea || coalesce(key, '') || '>'::bytea IN $8) = 0)"
                  OLDEST_FIRST " LIMIT $5) AS oldest) AS later"
        " WHERE bytes - length(body) < greatest($6, 1)" OLDEST_FIRST,

    /* Whoever removes the blocker waits for its lock, and so sees this row when it advances. */
    [AKL_SQL_PARK] =
        "UPDATE ackline_outbox AS later SET state = 4 FROM" ITEMS("$4, $5", "blocker, ")
        " AND " STILL_READY " AND " INSIDE " AND blocker < target AND key <> ''"
        " AND (SELECT true" FROM("sequence = blocker") " AND " IN_STATES("$3")
        "     AND destination = later.destination AND key = later.key FOR SHARE SKIP LOCKED)"
        " RETURNING number",

    [AKL_SQL_DELETE_READY] =
        "DELETE FROM ackline_outbox USING" ITEMS("$3", "") " AND " STILL_READY " AND " INSIDE
        " RETURNING number",

    [AKL_SQL_UPDATE_READY] =
        "UPDATE ackline_outbox SET state = new_state, attempts = new_attempts,"
        "    crashes = new_crashes, claim = new_claim, due_at = new_due_at,"
        "    reason = coalesce(nullif(new_reason, ''), reason)"
        " FROM" ITEMS("$3, $4, $5, $6, $7, $8, $9",
                      "new_state, new_attempts, new_crashes, new_claim, new_due_at, new_reason, ")
        " AND " STILL_READY " AND " INSIDE " RETURNING number",

    [AKL_SQL_ANY_BLOCKER] = "SELECT " ANY(BLOCKER " AND destination = $1"),

    [AKL_SQL_ADVANCE] =
        MAKE_READY " WHERE " STILL_BEHIND " AND sequence = ANY (ARRAY("
        "    SELECT " FIRST_OF_KEY("item.destination", "item.key", "4")
        "    FROM unnest($1, $2) AS item (destination, key)))",

    [AKL_SQL_RESUME_HELD] =
        MAKE_READY PICKED(FROM(TIMED) " AND state = 2 AND " INSIDE EARLIEST_FIRST " LIMIT $3"),

    [AKL_SQL_RESUME_TRIPPED] =
        MAKE_READY PICKED(FROM(TRIPPED) " AND topic = $4 AND " INSIDE OLDEST_FIRST " LIMIT $3"),

    [AKL_SQL_RESUME_RETRIES] =
        MAKE_READY PICKED(FROM(TIMED) " AND " INSIDE " AND due_at > $4 AND " IN_STATES("2")
                          " AND attempts > 0" EARLIEST_FIRST " LIMIT $3"),

    [AKL_SQL_READ_STRANDED] = AKL_SQL_STRANDED(
        "SELECT sequence, key, state" FROM(BLOCKER) " AND destination = $1 AND " IN_STATES("$2")
        " UNION ALL (SELECT sequence, key, state" FROM(READY) " AND destination" EXACTLY("$1")
        " AND sequence < (SELECT max(sequence + 0)" FROM(BLOCKER) " AND destination = $1"
        "    AND " STILL_BEHIND ")" OLDEST_FIRST ")"),

    [AKL_SQL_READ_TRIPPED_TOPICS] = AKL_SQL_TRIPPED_TOPICS(FROM(TRIPPED)),
    [AKL_SQL_READ_UNSERVED] =
        AKL_SQL_UNSERVED(ANY_ROW, "'' COLLATE \"C\"", FROM(READY), FROM(UNADOPTED), FROM(TIMED)),

    [AKL_SQL_ANY_DELIVERABLE] =
        "SELECT " ANY(READY " AND destination = $1")
        " OR " ANY(UNADOPTED " AND destination = $1 AND state = 0")
        " OR " ANY(TRIPPED " AND destination = $1")
        " OR " ANY(TIMED " AND destination = $1 AND state = 1 AND (due_at <= $2 OR attempts > 0)"),

    [AKL_SQL_LIST] = LIST("", "sequence"),
    [AKL_SQL_LIST_BY_ID] = LIST("id = $6 AND ", "sequence + 0"),

    [AKL_SQL_REQUEUE] =
        MAKE_READY ", attempts = 0, crashes = 0, claim = 0, due_at = 'epoch'"
        " WHERE sequence = ANY ($2) AND " IN_STATES("$1"),

    [AKL_SQL_DISCARD] = "DELETE" FROM("sequence = ANY ($2) AND " IN_STATES("$1")),

    [AKL_SQL_CLEAR] =
        MAKE_READY ", " AKL_SQL_DUE_IF_UNADOPTED("'epoch'")
        " WHERE sequence = ANY ($2) AND " IN_STATES("$1"),

    [AKL_SQL_FIRST_PURGEABLE] = "SELECT 1, due_at" PURGEABLE " ORDER BY due_at LIMIT 1",
    [AKL_SQL_PURGE] = "DELETE FROM ackline_outbox" PICKED(PURGEABLE " ORDER BY due_at LIMIT $4"),

    [AKL_SQL_READ_BACKLOG] = AKL_SQL_BACKLOG("SELECT *, length(body) AS size FROM ackline_outbox"),
};

/* clang-format on */
