/* The SQLite store when its files are inherited, removed, replaced or out of space. */
#include "stage.h"

#include <ackline/sqlite.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESERVE "-ackline-reserve"

TestSuite(sqlite_files, .init = stage_open, .fini = stage_close);

static const char *file_named(const char *suffix)
{
    static char paths[2][PATH_MAX];
    static size_t next;
    char *path = paths[next++ % 2];
    snprintf(path, PATH_MAX, "%s%s", fixture_address(), suffix);
    return path;
}

#ifndef __SANITIZE_THREAD__ /* it does not follow a threaded process into a fork */
/* Whether a forked child could open it. A refusal must name the fork. */
static bool opens_in_child(const char *path)
{
    pid_t child = fork();
    if (child == 0) {
        ackline_store_destroy(store);
        if (ackline_engine_create(NULL, &engine) != ACKLINE_OK)
            _exit(2);
        if (ackline_sqlite_store_open(engine, path, NULL, &store) != ACKLINE_OK)
            _exit(strstr(ackline_last_error(), "forked") ? 1 : 2);
        _exit(try_add(row_with("child", NULL)) == ACKLINE_OK ? 0 : 2);
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return status == 0;
}

Test(sqlite_files, a_forked_child_cannot_open_a_file_that_its_parent_had_open)
{
    cr_assert_eq(symlink(fixture_address(), file_named(".link")), 0);
    cr_assert_not(opens_in_child(fixture_address()));
    cr_assert_not(opens_in_child(file_named(".link")));
    cr_assert(opens_in_child(file_named(".other")));

    ackline_store_destroy(store);
    store = NULL;
    cr_assert(opens_in_child(fixture_address()));
    store = fixture_open(engine);
    ASSERT_TEXT(all_rows(), "child:ready");
}
#endif

static ackline_status try_joined(ackline_row row)
{
    return CALL(append, &(const ackline_row *){&row}, 1, &(bool){false}, fixture_connection());
}

static void expect_failure(ackline_status status, const char *suffix)
{
    ASSERT_STATUS(status, ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "removed or replaced");
    ASSERT_CONTAINS(ackline_last_error(), file_named(suffix));
}

static void expect_failures(const char *suffix)
{
    expect_failure(try_add(row_with("lost", NULL)), suffix);
    expect_failure(try_joined(row_with("lost", NULL)), suffix);
    expect_failure(CALL(deliverable, DESTINATION, NOW, &(bool){false}), suffix);
}

Test(sqlite_files, every_call_fails_while_any_file_is_removed_or_replaced)
{
    add("before", NULL);
    fixture_sql("BEGIN");
    const char *suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        cr_assert_eq(rename(file_named(suffixes[i]), file_named(".moved")), 0);
        expect_failures(suffixes[i]);
        fixture_run((const char *[]){"cp", file_named(".moved"), file_named(suffixes[i]), NULL});
        expect_failures(suffixes[i]);
        cr_assert_eq(rename(file_named(".moved"), file_named(suffixes[i])), 0);
    }
    add("after", NULL);
    ASSERT_TEXT(all_rows(), "before:ready after:ready");
}

Test(sqlite_files, every_call_fails_once_the_database_is_emptied)
{
    fixture_sql("BEGIN");
    cr_assert_eq(truncate(fixture_address(), 0), 0);
    expect_failures("");
}

static void expect_overwrite_noticed(void)
{
    add("in-the-log", NULL);
    fixture_sql("BEGIN");
    fixture_run((const char *[]){"cp", file_named(".sqlite"), fixture_address(), NULL});
    expect_failures("");
}

Test(sqlite_files, every_call_fails_once_a_backup_is_copied_over_the_database)
{
    fixture_sql("PRAGMA wal_checkpoint");
    fixture_run((const char *[]){"cp", fixture_address(), file_named(".sqlite"), NULL});
    expect_overwrite_noticed();
}

Test(sqlite_files, every_call_fails_once_a_larger_database_is_copied_over_it)
{
    fixture_run((const char *[]){"sqlite3", file_named(".sqlite"),
                                 "CREATE TABLE large AS SELECT zeroblob(4000000)", NULL});
    expect_overwrite_noticed();
}

Test(sqlite_files, other_programs_may_checkpoint_vacuum_and_touch_the_database)
{
    const char *scripts[] = {"CREATE TABLE large AS SELECT zeroblob(4000000)",
                             "PRAGMA wal_checkpoint",
                             "DROP TABLE large; VACUUM; PRAGMA wal_checkpoint(RESTART)",
                             "VACUUM; PRAGMA wal_checkpoint(TRUNCATE); CREATE TABLE small (id)",
                             "PRAGMA wal_checkpoint(TRUNCATE)"};
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        fixture_run((const char *[]){"sqlite3", "-cmd", ".output /dev/null", fixture_address(),
                                     scripts[i], NULL});
        fixture_run((const char *[]){"touch", fixture_address(), NULL});
        add(scripts[i], NULL);
    }
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox"), COUNT_OF(scripts));
}

static void remove_database(void)
{
    unlink(fixture_address());
}

static void remove_in_sql(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)context;
    (void)count;
    (void)arguments;
    remove_database();
}

static int add_function(sqlite3 *db, char **error, const void *api)
{
    (void)error;
    (void)api;
    return sqlite3_create_function(db, "remove_database", 0, SQLITE_UTF8, NULL, remove_in_sql, NULL,
                                   NULL);
}

Test(sqlite_files, a_write_fails_if_the_file_goes_while_it_runs)
{
    ackline_store_destroy(store);
    sqlite3_auto_extension((void (*)(void))add_function);
    store = fixture_open(engine);
    fixture_sql(
        "CREATE TRIGGER remove AFTER INSERT ON ackline_outbox BEGIN SELECT remove_database(); END");
    sqlite3_reset_auto_extension();
    expect_failure(try_add(row_with("lost", NULL)), "");
}

static void reopen(void)
{
    ackline_store_destroy(store);
    store = fixture_open(engine);
}

Test(sqlite_files, closing_saves_the_records_of_a_removed_log)
{
    add("a", NULL);
    cr_assert_eq(unlink(file_named("-wal")), 0);
    reopen();
    ASSERT_TEXT(all_rows(), "a:ready");
}

Test(sqlite_files, closing_leaves_alone_the_log_that_another_process_has_made_since)
{
    reopen();
    add("removed", NULL);
    cr_assert(unlink(file_named("-wal")) == 0 && unlink(file_named("-shm")) == 0);
    fixture_run((const char *[]){"sqlite3", fixture_address(),
                                 "INSERT INTO ackline_outbox (destination, topic, body, id)"
                                 " VALUES ('main', 't', '', 'theirs')",
                                 NULL});
    reopen();
    ASSERT_TEXT(all_rows(), "theirs:ready");
}

Test(sqlite_files, a_callers_connection_to_an_earlier_file_at_the_path_is_refused)
{
    fixture_sql("BEGIN");
    ackline_store_destroy(store);
    remove_database();
    store = fixture_open(engine);
    ASSERT_STATUS(try_joined(row_with("lost", NULL)), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "removed or replaced");
}

static char body[100000];

/* Returns how many rows were stored before even small ones were refused. */
static int fill_disk(bool is_joined)
{
    cr_assert_neq(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = 2 << 20;
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &limit), 0);

    int stored = 0;
    for (size_t size = sizeof body, tries = 0; size >= 100; tries++) {
        cr_assert_lt(tries, 5000, "the disk never filled");
        char id[16];
        snprintf(id, sizeof id, "%d", stored);
        ackline_row row = row_with(id, NULL);
        row.body = (ackline_bytes){body, size};
        bool is_stored;
        if (is_joined) {
            fixture_sql("BEGIN");
            is_stored = try_joined(row) == ACKLINE_OK && fixture_try_sql("COMMIT");
            fixture_try_sql("ROLLBACK");
        } else {
            is_stored = try_add(row) == ACKLINE_OK;
        }
        stored += is_stored;
        size /= is_stored ? 1 : 10;
    }
    cr_assert_gt(stored, 10);
    return stored;
}

static ackline_verdict count_record(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                    void *handled)
{
    (void)record;
    (void)reason;
    latch_arrive(handled);
    return ACKLINE_HANDLED;
}

static void expect_drain(int stored)
{
    latch handled = {0};
    ackline_outbox *outbox;
    ASSERT_OK(ackline_outbox_create(engine, store, NULL, &outbox));
    ackline_destination destination =
        ACKLINE_DESTINATION(.id = DESTINATION, .handler = count_record, .user = &handled);
    ASSERT_OK(ackline_outbox_add(outbox, &destination));
    ASSERT_OK(ackline_outbox_start(outbox));
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
    ackline_outbox_destroy(outbox);
    cr_assert_eq(latch_count(&handled), (uint32_t)stored);
    add("after", NULL);
    ASSERT_TEXT(all_rows(), "after:ready");
    cr_assert(fixture_number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
}

Test(sqlite_files, a_relay_drains_a_disk_that_the_backlog_has_filled)
{
    expect_drain(fill_disk(false));
}

Test(sqlite_files, a_relay_that_starts_later_drains_a_full_disk)
{
    int stored = fill_disk(false);
    reopen();
    expect_drain(stored);
}

Test(sqlite_files, a_relay_drains_a_disk_that_callers_transactions_have_filled)
{
    expect_drain(fill_disk(true));
}

static off_t size_of(const char *path)
{
    struct stat file;
    cr_assert_eq(stat(path, &file), 0, "no %s", path);
    return file.st_size;
}

Test(sqlite_files, a_neighbour_with_a_likely_name_is_not_taken_for_the_reserve)
{
    ackline_store *neighbour, *other;
    ASSERT_OK(ackline_sqlite_store_open(engine, file_named(".orders-reserve"), NULL, &neighbour));
    ackline_store_destroy(neighbour);
    const off_t size = size_of(file_named(".orders-reserve"));

    ASSERT_OK(ackline_sqlite_store_open(engine, file_named(".orders"), NULL, &other));
    ackline_store_destroy(other);
    cr_assert_eq(size_of(file_named(".orders-reserve")), size);
}

/* As after `outbox init` by root, and a chown of the database alone. */
Test(sqlite_files, a_reserve_that_the_databases_owner_cannot_open_is_replaced)
{
    const uid_t me = geteuid(), owner = me ? me : 65534;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file_named(".given"));
    ackline_store *given;
    ASSERT_OK(ackline_sqlite_store_open(engine, path, NULL, &given));
    ackline_store_destroy(given);
    cr_assert_eq(chmod(file_named(".given" RESERVE), 0), 0);
    if (chown(path, owner, (gid_t)-1) != 0)
        cr_skip_test("there is no second user");
    cr_assert_eq(chown(dirname(path), owner, (gid_t)-1), 0);

    cr_assert_eq(seteuid(owner), 0);
    const ackline_status status =
        ackline_sqlite_store_open(engine, file_named(".given"), NULL, &given);
    ackline_store_destroy(given);
    cr_assert_eq(seteuid(me), 0);
    ASSERT_OK(status);

    struct stat file;
    cr_assert_eq(stat(file_named(".given" RESERVE), &file), 0);
    cr_assert_eq(file.st_uid, owner);
    cr_assert_eq(file.st_mode & 0777, 0600);
    cr_assert_gt(file.st_size, 0);
}
