/*
 * The tables and statements in SQLite's dialect. States are the values of ackline_row_state.
 * Each scan names its index, so that no statistics can turn it into a scan of the table.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include "engine/outbox/stores/sql/fragments.h"

/* clang-format off */

#define NOW "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000"

#define FROM_READY " FROM ackline_outbox INDEXED BY ackline_ready WHERE " READY
#define FROM_UNADOPTED " FROM ackline_outbox INDEXED BY ackline_unadopted WHERE " UNADOPTED
#define FROM_TIMED " FROM ackline_outbox INDEXED BY ackline_timed WHERE " TIMED
#define FROM_TRIPPED " FROM ackline_outbox INDEXED BY ackline_tripped WHERE " TRIPPED
#define FROM_BLOCKERS " FROM ackline_outbox INDEXED BY ackline_blockers WHERE " BLOCKER
#define FROM_COMPLETED " FROM ackline_outbox INDEXED BY ackline_completed WHERE " COMPLETED

/* Text never equals a blob, so whatever is compared must be text. A body may be either. */
const char akl_sqlite_schema[] =
    "CREATE TABLE ackline_schema (\n"
    "    version INTEGER NOT NULL,\n"
    "    oldest_usable_version INTEGER NOT NULL);\n"
    "INSERT INTO ackline_schema VALUES (1, 1);\n"
    "CREATE TABLE ackline_outbox (\n"
    "    sequence INTEGER PRIMARY KEY AUTOINCREMENT,\n"
    "    destination TEXT NOT NULL,\n"
    "    partition INTEGER,\n"
    "    state INTEGER NOT NULL DEFAULT 0,\n"
    "    due_at INTEGER NOT NULL DEFAULT 0,\n"
    "    created_at INTEGER NOT NULL DEFAULT (" NOW "),\n"
    "    attempts INTEGER NOT NULL DEFAULT 0,\n"
    "    crashes INTEGER NOT NULL DEFAULT 0,\n"
    "    claim INTEGER NOT NULL DEFAULT 0,\n"
    "    id TEXT,\n"
    "    topic TEXT NOT NULL,\n"
    "    key TEXT,\n"
    "    type TEXT,\n"
    "    context TEXT,\n"
    "    reason TEXT,\n"
    "    headers TEXT,\n"
    "    body BLOB NOT NULL,\n"
    "    CONSTRAINT destination_is_text_of_1_to_255_bytes CHECK (typeof(destination) = 'text'\n"
    "        AND length(CAST(destination AS BLOB)) BETWEEN 1 AND 255),\n"
    "    CONSTRAINT id_is_text_of_1_to_255_bytes CHECK (typeof(id) <> 'blob'\n"
    "        AND length(CAST(id AS BLOB)) BETWEEN 1 AND 255),\n"
    "    CONSTRAINT topic_is_1_to_255_bytes CHECK (length(CAST(topic AS BLOB)) BETWEEN 1 AND 255),\n"
    "    CONSTRAINT key_is_at_most_1024_bytes CHECK (length(CAST(key AS BLOB)) <= 1024),\n"
    "    CONSTRAINT state_is_0_to_6 CHECK (typeof(state) = 'integer' AND state BETWEEN 0 AND 6),\n"
    "    CONSTRAINT times_are_integer_microseconds CHECK (typeof(due_at) = 'integer'\n"
    "        AND typeof(created_at) = 'integer'),\n"
    "    CONSTRAINT partition_is_left_to_the_relay CHECK (partition IS NULL\n"
    "        OR partition BETWEEN 0 AND 255 AND id IS NOT NULL));\n"
    "CREATE UNIQUE INDEX ackline_ids ON ackline_outbox (id, destination);\n"
    "CREATE INDEX ackline_ready ON ackline_outbox (destination, sequence, partition)\n"
    "    WHERE " READY ";\n"
    "CREATE INDEX ackline_unadopted ON ackline_outbox (destination) WHERE " UNADOPTED ";\n"
    "CREATE INDEX ackline_timed ON ackline_outbox (destination, due_at) WHERE " TIMED ";\n"
    "CREATE INDEX ackline_tripped ON ackline_outbox (destination, topic) WHERE " TRIPPED ";\n"
    "CREATE INDEX ackline_blockers ON ackline_outbox (destination, key, state)\n"
    "    WHERE " BLOCKER ";\n"
    "CREATE INDEX ackline_completed ON ackline_outbox (due_at) WHERE " COMPLETED ";\n"
    "CREATE TABLE ackline_instances (\n"
    "    destination TEXT NOT NULL,\n"
    "    instance TEXT NOT NULL,\n"
    "    expires_at INTEGER NOT NULL,\n"
    "    PRIMARY KEY (destination, instance)) WITHOUT ROWID;\n"
    "CREATE TABLE ackline_partitions (\n"
    "    destination TEXT NOT NULL,\n"
    "    partition INTEGER NOT NULL,\n"
    "    epoch INTEGER NOT NULL,\n"
    "    instance TEXT,\n"
    "    PRIMARY KEY (destination, partition)) WITHOUT ROWID;\n";

#define INSIDE "destination = $1 AND substr($2, partition + 1, 1) = x'01'"
#define IN_STATES(states) "(" states " >> state) & 1"
/* Without the hint, SQLite 3.40 takes BLOCKER's range of states, and reads every row of the key. */
#define IN_STATE(state) "unlikely(state = " state ")"
#define ANY_ROW(from) "EXISTS (SELECT 1" from ")"
#define ANY_BLOCKER ANY_ROW(FROM_BLOCKERS " AND destination = $1")

/* The body's column takes any type, and only text and blobs have bytes. */
#define BODY "CAST(body AS BLOB)"
#define BODY_SIZE "CASE typeof(body) WHEN 'blob' THEN length(body) ELSE length(" BODY ") END"

#define FROM_ID " FROM ackline_outbox INDEXED BY ackline_ids WHERE id = $2 AND destination = $1"
#define SAME(column, value) "CAST(coalesce(" column ", '') AS BLOB) = CAST(" value " AS BLOB)"
#define FROM_PURGEABLE FROM_COMPLETED " AND due_at BETWEEN $2 AND $1 AND $3 IN ('', destination)"

/* The sequence of a row of the key of `later` that is earlier and in one of the states $3. */
#define SAME_KEY FROM_BLOCKERS " AND destination = $1 AND key = later.key"
#define EARLIER_IN(state) \
    "CASE WHEN $3 >> " state " & 1 THEN (SELECT sequence" SAME_KEY \
    " AND " IN_STATE(state) " AND sequence < later.sequence) END"
#define ITS_BLOCKER \
    "CASE WHEN $3 AND EXISTS (SELECT 1" SAME_KEY ") THEN coalesce(" EARLIER_IN("4") ", " \
    EARLIER_IN("1") ", " EARLIER_IN("2") ", " EARLIER_IN("3") ", " EARLIER_IN("5") ") END"

/* A change of state rewrites the whole row, so a nearly full disk takes only some at a time. */
#define MAKE_READY \
    "UPDATE ackline_outbox SET state = 0 WHERE ackline_fits(" BODY_SIZE ")" \
    " AND sequence IN (SELECT sequence"

#define LIST(index, condition) \
    "SELECT " AKL_SQL_ROW_COLUMNS("CASE WHEN $5 THEN " BODY " END") " FROM ackline_outbox " index \
    " WHERE " condition " sequence > $3 AND " IN_STATES("$1") " AND ($2 = '' OR destination = $2)" \
    " ORDER BY sequence LIMIT $4"

const char *const akl_sqlite_texts[AKL_SQL_STATEMENTS] = {
    [AKL_SQL_READ_CLOCK] = "SELECT " NOW,

    [AKL_SQL_HAND_OVER] =
        "REPLACE INTO ackline_partitions (destination, partition, epoch, instance)"
        " VALUES ($1, $2, $3, nullif($4, ''))",

    [AKL_SQL_INSERT] =
        "INSERT INTO ackline_outbox (destination, id, topic, key, type, body, headers, context,"
        "    partition, state, created_at, due_at)"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
        " ON CONFLICT (id, destination) DO NOTHING",

    [AKL_SQL_COMPARE] =
        "SELECT $7, NOT (" SAME("topic", "$3") " AND " SAME("key", "$4") " AND " SAME("type", "$5")
        " AND " SAME("body", "$6") "), headers" FROM_ID,

    [AKL_SQL_UNDO_INSERT] = "DELETE" FROM_ID,

    [AKL_SQL_READ_SUMMARY] =
        "SELECT (SELECT sequence" FROM_UNADOPTED " AND destination = $1 ORDER BY sequence LIMIT 1),"
        "    due IS NOT NULL, due, " ANY_BLOCKER
        " FROM (SELECT (SELECT due_at" FROM_TIMED " AND " INSIDE " ORDER BY due_at LIMIT 1) AS due)",

    [AKL_SQL_READ_UNADOPTED] =
        "SELECT sequence, key, id, headers, " BODY_SIZE FROM_UNADOPTED " AND destination = $1"
        " ORDER BY sequence LIMIT $2",

    [AKL_SQL_TAKE_ID] =
        "UPDATE OR IGNORE ackline_outbox SET id = $3 WHERE sequence = $2 AND destination = $1",

    [AKL_SQL_ADOPT] =
        "UPDATE ackline_outbox SET partition = $3, id = coalesce(id, $4), " AKL_SQL_WAIT_UNTIL_DUE ","
        "    topic = CAST(topic AS TEXT), key = CAST(key AS TEXT) WHERE sequence = $2",

    [AKL_SQL_WAKE_DUE] =
        MAKE_READY FROM_TIMED " AND " INSIDE " AND due_at <= $3 ORDER BY due_at LIMIT $4)",

    [AKL_SQL_READ_READY] =
        "SELECT " AKL_SQL_ROW_COLUMNS(BODY) ", " ITS_BLOCKER
        " FROM ackline_outbox AS later INDEXED BY ackline_ready"
        " WHERE " READY " AND " INSIDE " AND NOT ackline_among(sequence, $4)"
        " AND sequence > $7 AND (length($8) = 0"
        "     OR NOT instr($8, CAST('<' || coalesce(key, '') || '>' AS BLOB)))"
        " ORDER BY sequence LIMIT $5",

    [AKL_SQL_PARK] =
        "UPDATE ackline_outbox AS later NOT INDEXED SET state = 4"
        " WHERE sequence = $4 AND state = 0 AND " INSIDE " AND $5 < $4 AND key <> ''"
        " AND EXISTS (SELECT 1 FROM ackline_outbox NOT INDEXED WHERE sequence = $5"
        "     AND " IN_STATES("$3") " AND destination = $1 AND key = later.key)",

    [AKL_SQL_DELETE_READY] =
        "DELETE FROM ackline_outbox NOT INDEXED WHERE sequence = $3 AND state = 0 AND " INSIDE,

    [AKL_SQL_UPDATE_READY] =
        "UPDATE ackline_outbox NOT INDEXED SET state = $4, attempts = $5, crashes = $6, claim = $7,"
        "    due_at = $8, reason = coalesce(nullif($9, ''), reason)"
        " WHERE sequence = $3 AND state = 0 AND " INSIDE,

    [AKL_SQL_ANY_BLOCKER] = "SELECT " ANY_BLOCKER,

    [AKL_SQL_ADVANCE] =
        "UPDATE ackline_outbox SET state = 0 WHERE sequence = (SELECT sequence" FROM_BLOCKERS
        " AND destination = $1 AND key = $2 AND " IN_STATE("4") " ORDER BY sequence LIMIT 1)",

    [AKL_SQL_RESUME_HELD] = MAKE_READY FROM_TIMED " AND state = 2 AND " INSIDE " LIMIT $3)",

    [AKL_SQL_RESUME_TRIPPED] =
        MAKE_READY FROM_TRIPPED " AND topic = $4 AND " INSIDE " ORDER BY sequence LIMIT $3)",

    [AKL_SQL_RESUME_RETRIES] =
        MAKE_READY FROM_TIMED " AND " INSIDE " AND due_at > $4 AND state = 1 AND attempts > 0"
        " LIMIT $3)",

    [AKL_SQL_READ_STRANDED] = AKL_SQL_STRANDED(
        "SELECT sequence, key, state" FROM_BLOCKERS " AND destination = $1 AND " IN_STATES("$2")
        " UNION ALL SELECT sequence, key, state" FROM_READY " AND destination = $1 AND sequence <"
        "    (SELECT max(sequence)" FROM_BLOCKERS " AND destination = $1 AND state = 4)"),

    [AKL_SQL_READ_TRIPPED_TOPICS] = AKL_SQL_TRIPPED_TOPICS(FROM_TRIPPED),
    [AKL_SQL_READ_UNSERVED] = AKL_SQL_UNSERVED(ANY_ROW, "''", FROM_READY, FROM_UNADOPTED, FROM_TIMED),

    [AKL_SQL_ANY_DELIVERABLE] =
        "SELECT CASE WHEN EXISTS (SELECT 1" FROM_READY " AND destination = $1)"
        "    OR EXISTS (SELECT 1" FROM_UNADOPTED " AND destination = $1 AND state = 0)"
        "    OR EXISTS (SELECT 1" FROM_TRIPPED " AND destination = $1)"
        "    OR EXISTS (SELECT 1" FROM_TIMED " AND destination = $1 AND state = 1"
        "        AND (due_at <= $2 OR attempts > 0)) THEN 1 ELSE 0 END",

    [AKL_SQL_LIST] = LIST("NOT INDEXED", ""),
    [AKL_SQL_LIST_BY_ID] = LIST("INDEXED BY ackline_ids", "id = $6 AND"),

    [AKL_SQL_REQUEUE] =
        "UPDATE ackline_outbox SET state = 0, attempts = 0, crashes = 0, claim = 0, due_at = 0"
        " WHERE sequence = $2 AND " IN_STATES("$1"),

    [AKL_SQL_DISCARD] = "DELETE FROM ackline_outbox WHERE sequence = $2 AND " IN_STATES("$1"),

    [AKL_SQL_CLEAR] =
        "UPDATE ackline_outbox SET state = 0, " AKL_SQL_DUE_IF_UNADOPTED("0")
        " WHERE sequence = $2 AND " IN_STATES("$1"),

    [AKL_SQL_FIRST_PURGEABLE] = "SELECT 1, due_at" FROM_PURGEABLE " ORDER BY due_at LIMIT 1",

    [AKL_SQL_PURGE] =
        "DELETE FROM ackline_outbox WHERE sequence IN ("
        "    SELECT sequence" FROM_PURGEABLE " ORDER BY due_at LIMIT $4)",

    /* The LIMIT keeps the subquery apart, and so the bodies out of the sort. */
    [AKL_SQL_READ_BACKLOG] = AKL_SQL_BACKLOG(
        "SELECT destination, state, created_at, " BODY_SIZE " AS size"
        " FROM ackline_outbox LIMIT -1"),
};

/* clang-format on */
