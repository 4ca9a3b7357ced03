/* What is particular to the SQLite store: its file, and what can go wrong with it. */
#include "stage.h"

#include <ackline/sqlite.h>
#include <limits.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(sqlite, .init = stage_engine, .fini = stage_close);

static ackline_status open_with(uint32_t flags, uint64_t timeout_ns)
{
    ackline_sqlite_options options =
        ACKLINE_SQLITE_OPTIONS(.flags = flags, .timeout_ns = timeout_ns);
    return ackline_sqlite_store_open(engine, fixture_address(), &options, &store);
}

static void open_and_lease(uint64_t timeout_ns)
{
    ASSERT_OK(open_with(0, timeout_ns));
    heartbeat(&owner, NOW, LEASE_NS, NULL);
}

static const char *file_named(const char *suffix)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", fixture_address(), suffix);
    return path;
}

/* All zero if it is missing. */
static struct stat status_of(const char *suffix)
{
    struct stat status = {0};
    stat(file_named(suffix), &status);
    return status;
}

Test(sqlite, only_the_owner_can_read_the_files)
{
    umask(0);
    open_and_lease(0);
    const char *suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        cr_assert_eq(status_of(suffixes[i]).st_mode & 0777, 0600, "%s", suffixes[i]);
}

static void expect_refusal_untouched(uint32_t flags, const char *cause)
{
    fixture_run((const char *[]){"cp", fixture_address(), file_named(".before"), NULL});
    off_t log_size = status_of("-wal").st_size;
    nlink_t had_log = status_of("-wal").st_nlink;

    ASSERT_STATUS(open_with(flags, 0), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), cause);
    cr_assert_null(store);
    fixture_run((const char *[]){"cmp", fixture_address(), file_named(".before"), NULL});
    cr_assert(status_of("-wal").st_size == log_size && status_of("-wal").st_nlink == had_log);
}

Test(sqlite, a_file_that_is_no_database_is_refused_untouched)
{
    const char *contents[] = {"\n", "id,topic\n1,orders\n"};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        FILE *file = fopen(fixture_address(), "w");
        REQUIRE(file && fputs(contents[i], file) >= 0);
        fclose(file);
        expect_refusal_untouched(ACKLINE_SQLITE_JOIN, "not a database");
    }
}

static void make_foreign(const char *script, bool leave_log)
{
    sqlite3 *db;
    cr_assert_eq(sqlite3_open(fixture_address(), &db), SQLITE_OK);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)leave_log, NULL);
    cr_assert_eq(sqlite3_exec(db, script, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

Test(sqlite, another_programs_database_is_refused_untouched_unless_asked_to_join_it)
{
    make_foreign("CREATE TABLE orders (id)", false);
    expect_refusal_untouched(0, "not an outbox");
    make_foreign("PRAGMA journal_mode = WAL", false);
    expect_refusal_untouched(0, "not an outbox");
    make_foreign("INSERT INTO orders VALUES (7)", true);
    expect_refusal_untouched(0, "not an outbox");

    ASSERT_OK(open_with(ACKLINE_SQLITE_JOIN, 0));
    ackline_store_destroy(store);
    ASSERT_OK(open_with(ACKLINE_SQLITE_MUST_EXIST, 0));
    cr_assert_eq(fixture_number("SELECT id FROM orders"), 7);
}

Test(sqlite, an_outbox_that_must_exist_is_made_in_no_other_file)
{
    cr_assert_eq(mknod(fixture_address(), S_IFREG | 0600, 0), 0);
    expect_refusal_untouched(ACKLINE_SQLITE_MUST_EXIST, "it is empty");
    make_foreign("CREATE TABLE orders (id)", false);
    expect_refusal_untouched(ACKLINE_SQLITE_MUST_EXIST | ACKLINE_SQLITE_JOIN, "only other tables");
}

Test(sqlite, a_utf16_database_cannot_be_joined)
{
    make_foreign("PRAGMA encoding = 'UTF-16'; CREATE TABLE orders (id)", false);
    expect_refusal_untouched(ACKLINE_SQLITE_JOIN, "UTF-8");
}

Test(sqlite, a_path_that_cannot_be_an_outbox_is_named_with_the_cause)
{
    ASSERT_STATUS(open_with(ACKLINE_SQLITE_MUST_EXIST, 0), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "No such file");
    ASSERT_CONTAINS(ackline_last_error(), "outbox.db");
    cr_assert_eq(status_of("").st_nlink, 0);

    mkdir(fixture_address(), 0700);
    ASSERT_STATUS(open_with(0, 0), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "regular file");
    ASSERT_STATUS(open_with(1u << 9, 0), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_sqlite_store_open(engine, "", NULL, &store), ACKLINE_INVALID);
}

Test(sqlite, a_name_that_is_special_to_sqlite_is_an_ordinary_file_wherever_the_process_goes)
{
    mkdir(fixture_address(), 0700);
    cr_assert_eq(chdir(fixture_address()), 0);
    ASSERT_OK(ackline_sqlite_store_open(engine, ":memory:", NULL, &store));
    cr_assert_eq(chdir("/"), 0);
    add("a", NULL);
    ASSERT_TEXT(all_rows(), "a:ready");
    cr_assert_gt(status_of("/:memory:").st_size, 0);
}

Test(sqlite, a_locked_file_fails_writes_only_and_only_while_it_is_locked)
{
    open_and_lease(BRIEF_NS);
    add("before", NULL);
    fixture_sql("BEGIN IMMEDIATE");
    ASSERT_STATUS(try_add(row_with("during", NULL)), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "locked");
    ASSERT_TEXT(fetched(), "before");
    ASSERT_OK(CALL(purge, NOW, 10, &(uint64_t){0}));
    fixture_sql("COMMIT");
    add("after", NULL);
    ASSERT_TEXT(fetched(), "before after");
}

static void *add_and_fail(void *failed)
{
    REQUIRE(try_add(row_with("during", NULL)) == ACKLINE_STORE);
    latch_arrive(failed);
    return NULL;
}

Test(sqlite, an_interrupt_ends_every_wait_for_a_lock_until_it_is_cleared)
{
    open_and_lease(100 * GUARD_NS);
    fixture_sql("BEGIN IMMEDIATE");
    latch failed = {0};
    pthread_t adders[] = {thread_start(add_and_fail, &failed), thread_start(add_and_fail, &failed)};
    CALL(interrupt, true);
    latch_await(&failed, 2);
    thread_join(adders[0]);
    thread_join(adders[1]);

    CALL(interrupt, false);
    fixture_sql("COMMIT");
    add("after", NULL);
    ASSERT_TEXT(all_rows(), "after:ready");
}

static ackline_status add_large(int number, size_t size)
{
    static char body[1 << 20];
    char id[16];
    snprintf(id, sizeof id, "%d", number);
    ackline_row row = row_with(id, NULL);
    row.body = (ackline_bytes){body, size};
    return try_add(row);
}

Test(sqlite, a_disk_that_fills_loses_nothing_that_was_reported_stored)
{
    open_and_lease(0);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit roomy;
    getrlimit(RLIMIT_FSIZE, &roomy);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, roomy.rlim_max}), 0);
    int stored = 0, refused = 0;
    for (int tries = 0; tries < 40; tries++) {
        ackline_status status = add_large(stored, 100000);
        if (status != ACKLINE_OK) {
            ASSERT_STATUS(status, ACKLINE_STORE);
            ASSERT_CONTAINS(ackline_last_error(), "disk");
        }
        stored += status == ACKLINE_OK;
        refused += status != ACKLINE_OK;
    }
    cr_assert(stored > 0 && refused > 0);

    setrlimit(RLIMIT_FSIZE, &roomy);
    ASSERT_OK(add_large(stored, 100000));
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox"), stored + 1);
    cr_assert(fixture_number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
}

Test(sqlite, the_log_is_reused_rather_than_grown)
{
    open_and_lease(0);
    for (int i = 0; i < 40; i++)
        ASSERT_OK(add_large(i, 1 << 20));
    cr_assert_lt(status_of("-wal").st_size, 20 << 20);
}

Test(sqlite, a_plain_insert_may_use_blobs_text_and_numbers_alike)
{
    open_and_lease(0);
    add("failed", "42");
    set_state("failed", ACKLINE_ROW_FAILED, 0);
    fixture_sql("INSERT INTO ackline_outbox (destination, topic, body, id, key)"
                " VALUES ('main', x'74', 1234, 1, 42), ('main', 't', x'00', 2, x'3432')");
    ASSERT_TEXT(fetched(), "");
    ASSERT_TEXT(all_rows(), "failed:failed 1:behind 2:behind");
    cr_assert(bytes_are(find("1").body, "1234"));
    cr_assert_not(fixture_try_sql("INSERT INTO ackline_outbox (destination, topic, body)"
                                  " VALUES (CAST('main' AS BLOB), 't', '')"));
}

static ackline_status append_on(sqlite3 *db)
{
    ackline_row row = row_with("a", NULL);
    return CALL(append, &(const ackline_row *){&row}, 1, &(bool){false}, db);
}

Test(sqlite, the_callers_connection_is_left_as_it_was)
{
    open_and_lease(0);
    sqlite3 *db = fixture_connection();
    fixture_sql("CREATE TABLE orders (id INTEGER PRIMARY KEY); BEGIN;"
                "INSERT INTO orders VALUES (77)");
    ASSERT_OK(append_on(db));
    cr_assert_eq(sqlite3_last_insert_rowid(db), 77);
    cr_assert(!sqlite3_get_autocommit(db) && !sqlite3_next_stmt(db, NULL));
}

Test(sqlite, a_connection_that_checkpoints_is_refused_where_that_can_corrupt_the_file)
{
    open_and_lease(0);
    fixture_sql("PRAGMA wal_autocheckpoint = 1000; BEGIN");
    if (sqlite3_libversion_number() < 3051003) {
        ASSERT_STATUS(append_on(fixture_connection()), ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), "PRAGMA wal_autocheckpoint = 0");
        fixture_sql("PRAGMA wal_autocheckpoint = 0");
    }
    ASSERT_OK(append_on(fixture_connection()));
    fixture_sql("COMMIT");
    ASSERT_TEXT(all_rows(), "a:ready");
}

static int commit_other(void *other, int tries)
{
    return tries == 0 && sqlite3_exec(other, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
}

Test(sqlite, a_callers_deferred_transaction_still_waits_for_the_write_lock)
{
    open_and_lease(0);
    sqlite3 *other;
    sqlite3_open(fixture_address(), &other);
    cr_assert_eq(sqlite3_exec(other, "BEGIN; CREATE TABLE orders (id)", NULL, NULL, NULL),
                 SQLITE_OK);
    sqlite3_busy_handler(fixture_connection(), commit_other, other);
    fixture_sql("BEGIN");
    ASSERT_OK(append_on(fixture_connection()));
    sqlite3_close(other);
}

Test(sqlite, a_transaction_in_another_database_is_refused)
{
    open_and_lease(0);
    sqlite3 *other;
    sqlite3_open(":memory:", &other);
    sqlite3_exec(other, "BEGIN", NULL, NULL, NULL);
    ASSERT_STATUS(append_on(other), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "not to the store's file");
    sqlite3_close(other);
}
