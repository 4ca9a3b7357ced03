/* What is particular to the PostgreSQL store: its connections, its concurrency and its plans. */
#include "stage.h"

#include <ackline/postgres.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STORES_BACKENDS                                                                            \
    " FROM pg_stat_activity WHERE pid <> pg_backend_pid()"                                         \
    " AND application_name = current_setting('application_name')"
#define INSERT "INSERT INTO ackline_outbox (destination, topic, body, id, key) "

TestSuite(postgres, .init = stage_open, .fini = stage_close);
TestSuite(postgres_opening, .init = stage_engine, .fini = stage_close);

static void psql(const char *command)
{
    fixture_run((const char *[]){"psql", "-Xq", "-c", command, fixture_address(), NULL});
}

Test(postgres, a_row_from_psql_is_fetched_byte_for_byte)
{
    psql(INSERT "VALUES ('main', 'orders', convert_to('{\"a\":\"\\n\"}', 'UTF8'), 'a', 'k')");
    ASSERT_TEXT(fetched(), "a");
    cr_assert(bytes_are(find("a").body, "{\"a\":\"\\n\"}"));
}

Test(postgres, a_lower_sequence_that_commits_later_is_still_fetched)
{
    fixture_sql("BEGIN;" INSERT "VALUES ('main', 't', '', 'slow', NULL)");
    add("quick", NULL);
    ASSERT_TEXT(fetched(), "quick");
    complete("quick");
    fixture_sql("COMMIT");
    ASSERT_TEXT(fetched(), "slow");
}

Test(postgres, infinite_due_times_mean_at_once_and_never)
{
    fixture_sql(
        "INSERT INTO ackline_outbox (destination, topic, body, id, state, due_at) VALUES"
        "('main', 't', '', 'now', 1, '-infinity'), ('main', 't', '', 'never', 1, 'infinity')");
    ackline_fetch request = {0};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "now");
    cr_assert(!request.more && request.next_due_unix_ns > INT64_MAX - SECOND_NS);
}

static void end_stores_backends(void)
{
    fixture_sql("SELECT pg_stat_clear_snapshot()");
    fixture_sql("SELECT pg_terminate_backend(pid, 60000)" STORES_BACKENDS);
}

static int64_t backends_waiting_for_locks(void)
{
    fixture_sql("SELECT pg_stat_clear_snapshot()");
    return fixture_number("SELECT count(*)" STORES_BACKENDS " AND wait_event_type = 'Lock'");
}

Test(postgres, a_connection_lost_while_idle_is_replaced_without_an_error)
{
    add("before", NULL);
    end_stores_backends();
    add("after", NULL);
    ASSERT_TEXT(fetched(), "before after");
}

static void *add_and_lose_connection(void *unused)
{
    REQUIRE(try_add(row_with("lost", NULL)) == ACKLINE_STORE);
    REQUIRE(strstr(ackline_last_error(), "terminating connection"));
    return unused;
}

Test(postgres, a_connection_lost_in_a_call_fails_that_call_alone)
{
    fixture_sql("BEGIN; LOCK ackline_outbox");
    pthread_t adder = thread_start(add_and_lose_connection, NULL);
    AWAIT(backends_waiting_for_locks() == 1);
    end_stores_backends();
    thread_join(adder);
    fixture_sql("COMMIT");
    add("next", NULL);
    ASSERT_TEXT(all_rows(), "next:ready");
}

/* As through a pooler, the session has another process id than it announced, and no memory. */
Test(postgres, a_pooled_session_is_not_trusted_to_keep_statements)
{
    fixture_sql("CREATE FUNCTION pg_backend_pid() RETURNS integer LANGUAGE sql AS 'SELECT 0';"
                "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql"
                "    AS 'BEGIN EXECUTE ''DEALLOCATE ALL''; RETURN NULL; END';"
                "CREATE TRIGGER forget AFTER INSERT ON ackline_outbox EXECUTE FUNCTION forget()");
    char url[1100];
    snprintf(url, sizeof url, "%s,pg_catalog", fixture_address()); /* it ends in the search path */
    ackline_store_destroy(store);
    ASSERT_OK(ackline_postgres_store_open(engine, url, NULL, &store));
    add("a", NULL);
    add("b", NULL);
    ASSERT_TEXT(fetched(), "a b");
}

static void *write_update(void *update)
{
    bool applied = false;
    REQUIRE(CALL(write, &owner.fence, &(const ackline_row_update *){update}, 1, &applied) ==
            ACKLINE_OK);
    REQUIRE(applied);
    return NULL;
}

static void *take_over(void *epochs)
{
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = DESTINATION,
                           .instance = "rival",
                           .clock_unix_ns = LATER,
                           .duration_ns = LEASE_NS,
                           .epochs = epochs};
    REQUIRE(CALL(lease, &lease) == ACKLINE_OK);
    return NULL;
}

Test(postgres, a_write_in_progress_delays_a_hand_over_but_no_renewal)
{
    add("a", NULL);
    ackline_row_update update = update_of("a", ACKLINE_ROW_COMPLETED, 0);
    fixture_sql("BEGIN; SELECT FROM ackline_outbox FOR UPDATE");
    pthread_t writer = thread_start(write_update, &update);
    AWAIT(backends_waiting_for_locks() == 1);
    cr_assert_eq(heartbeat(&(instance){.name = owner.name}, NOW, LEASE_NS, NULL), 256);

    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS] = {0};
    pthread_t rival = thread_start(take_over, epochs);
    AWAIT(backends_waiting_for_locks() == 2);
    fixture_sql("COMMIT");
    thread_join(writer);
    thread_join(rival);
    cr_assert_gt(epochs[0], owner.epochs[0]);
}

/* Until `finish_commit`, as when a commit outlasts the patience of the relay that asked for it. */
static pthread_t stall_commit_of_behind(void *(*put_behind)(void *), void *argument)
{
    fixture_sql("CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS"
                "    'BEGIN PERFORM pg_advisory_xact_lock(TG_RELID::bigint); RETURN NULL; END';"
                "CREATE CONSTRAINT TRIGGER stall AFTER UPDATE ON ackline_outbox INITIALLY DEFERRED"
                "    FOR EACH ROW WHEN (new.state = 4) EXECUTE FUNCTION stall();"
                "SELECT pg_advisory_lock('ackline_outbox'::regclass::bigint)");
    pthread_t committer = thread_start(put_behind, argument);
    AWAIT(backends_waiting_for_locks() == 1);
    return committer;
}

static void finish_commit(pthread_t committer, pthread_t remover)
{
    AWAIT(backends_waiting_for_locks() == 2 ||
          fixture_number("SELECT count(*) FROM ackline_outbox WHERE id = 'a'") == 0);
    fixture_sql("SELECT pg_advisory_unlock_all()");
    thread_join(committer);
    thread_join(remover);
}

Test(postgres, a_write_that_commits_late_strands_no_row)
{
    add("a", "k");
    add("b", "k");
    ackline_row_update behind = update_behind("b", "a");
    ackline_row_update completion = update_of("a", ACKLINE_ROW_COMPLETED, 0);
    pthread_t committer = stall_commit_of_behind(write_update, &behind);
    finish_commit(committer, thread_start(write_update, &completion));
    ASSERT_TEXT(all_rows(), "b:ready");
}

static void *fetch_nothing(void *unused)
{
    REQUIRE(!*fetched());
    return unused;
}

static void *requeue_and_write(void *update)
{
    REQUIRE(amend(ACKLINE_AMEND_REQUEUE, ACKLINE_ROW_FAILED, "a") == 1);
    return write_update(update);
}

static void add_one_after_a_failure(void)
{
    add("a", "k");
    add("b", "k");
    set_state("a", ACKLINE_ROW_FAILED, 0);
}

Test(postgres, a_fetch_that_commits_late_strands_no_row)
{
    add_one_after_a_failure();
    ackline_row_update completion = update_of("a", ACKLINE_ROW_COMPLETED, 0);
    pthread_t committer = stall_commit_of_behind(fetch_nothing, NULL);
    finish_commit(committer, thread_start(requeue_and_write, &completion));
    ASSERT_TEXT(all_rows(), "b:ready");
}

Test(postgres, a_blocker_that_is_being_removed_is_neither_trusted_nor_awaited)
{
    add_one_after_a_failure();
    fixture_sql("BEGIN; DELETE FROM ackline_outbox WHERE id = 'a'");
    cr_assert_not(write_one(&owner.fence, update_behind("b", "a")));
    ackline_fetch request = {.limit = 1};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "");
    cr_assert_not(request.more, "the relay would spin");
    fixture_sql("COMMIT");
    ASSERT_TEXT(fetched(), "b");
}

Test(postgres, a_listener_that_loses_its_connection_listens_again)
{
    int cancel_fd = eventfd(0, EFD_CLOEXEC);
    cr_assert(CALL(await_commit, cancel_fd));
    end_stores_backends();
    const char *listeners = "SELECT count(*)" STORES_BACKENDS " AND query LIKE 'LISTEN%'";
    cr_assert_eq(fixture_number(listeners), 0);
    AWAIT(CALL(await_commit, cancel_fd) && fixture_number(listeners) == 1);
    close(cancel_fd);
}

/* The steps that should succeed are retried, since a busy machine can be slower than this. */
static void reopen_impatient(void)
{
    ackline_store_destroy(store);
    AWAIT(fixture_number("SELECT count(*)" STORES_BACKENDS) == 0);
    ackline_postgres_options options = ACKLINE_POSTGRES_OPTIONS(.timeout_ns = 100 * MILLISECOND_NS);
    AWAIT(ackline_postgres_store_open(engine, fixture_address(), &options, &store) == ACKLINE_OK);
}

Test(postgres, a_locked_table_fails_calls_in_time_and_only_while_it_is_locked)
{
    reopen_impatient();
    fixture_sql("BEGIN; LOCK ackline_outbox");
    ASSERT_STATUS(try_add(row_with("a", NULL)), ACKLINE_STORE);
    AWAIT(try_add(row_with("a", NULL)) == ACKLINE_STORE &&
          strstr(ackline_last_error(), "statement timeout"));
    fixture_sql("COMMIT");
    AWAIT(try_add(row_with("a", NULL)) != ACKLINE_STORE);
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox"), 1);
}

Test(postgres, a_connection_that_goes_silent_is_given_up)
{
    reopen_impatient();
    AWAIT(fixture_number("SELECT count(*)" STORES_BACKENDS) == 1);
    pid_t backend = (pid_t)fixture_number("SELECT pid" STORES_BACKENDS);
    cr_assert_eq(kill(backend, SIGSTOP), 0);
    AWAIT(try_add(row_with("a", NULL)) != ACKLINE_STORE);
    kill(backend, SIGCONT);
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox"), 1);
}

static void append_as(const char *grant, bool joined)
{
    char script[512];
    snprintf(
        script, sizeof script,
        "BEGIN; CREATE ROLE writer_%1$d; GRANT %2$s ON ackline_outbox TO writer_%1$d;"
        "DO 'BEGIN EXECUTE format(''GRANT USAGE ON SCHEMA %%I TO PUBLIC'', current_schema); END';"
        "SET LOCAL ROLE writer_%1$d",
        getpid(), grant);
    fixture_sql(script);
    ackline_row row = row_with("a", NULL);
    if (joined)
        ASSERT_OK(
            CALL(append, &(const ackline_row *){&row}, 1, &(bool){false}, fixture_connection()));
    else
        fixture_sql(INSERT "VALUES ('main', 't', '', 'a', NULL) ON CONFLICT DO NOTHING");
    fixture_sql("ROLLBACK");
}

Test(postgres, scheduling_needs_only_the_documented_privileges)
{
    append_as("INSERT", false);
    append_as("INSERT, SELECT (id, destination)", true);
}

/* In a shared database, another test's snapshot would keep a vacuum from clearing dead rows. */
static void open_alone(void)
{
    fixture_isolate();
    stage_open();
}

TestSuite(postgres_plans, .init = open_alone, .fini = stage_close);

#define PILE "4000"

static int64_t entries_read(void)
{
    /* A backend reports its counts as it exits. */
    end_stores_backends();
    return fixture_number(
        "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes"
        "    WHERE relid = 'ackline_outbox'::regclass)"
        " FROM pg_stat_user_tables WHERE relid = 'ackline_outbox'::regclass");
}

static void ignore_topic(ackline_bytes topic, void *user)
{
    (void)topic;
    (void)user;
}

static void ignore_destination(const char *destination, void *user)
{
    (void)destination;
    (void)user;
}

static void pile_up_and_count_reads(void)
{
    psql("INSERT INTO ackline_outbox (destination, topic, body, id, key, partition, state, due_at)"
         " SELECT 'main', 'topic', '', convert_to(state || '-' || n, 'UTF8'),"
         "     (CASE state WHEN 0 THEN 'free' ELSE 'stuck' END)::bytea, 0, state, 'infinity'"
         " FROM unnest('{6,5,4,3,1,0}'::int[]) AS state, LATERAL generate_series(1, " PILE
         " + 0 * state) AS n");
    int64_t before = entries_read();

    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 2}), "0-1 0-2");
    complete("0-1");
    set_state("0-2", ACKLINE_ROW_WAITING, NOW);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 1}), "0-2");
    set_state("0-2", ACKLINE_ROW_FAILED, 0);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 2}), "");
    cr_assert_eq(amend(ACKLINE_AMEND_DISCARD, ACKLINE_ROW_FAILED, "0-2"), 1);
    fixture_sql(INSERT "VALUES ('main', 't', '', 'plain', NULL)");
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 1}), "0-3");
    ackline_bytes topic = ackline_text("topic");
    ASSERT_OK(CALL(resume, &owner.fence, &topic, 2, &(uint64_t){0}));
    ASSERT_OK(CALL(tripped_topics, DESTINATION, (ackline_bytes){0}, 9, ignore_topic, NULL));
    ASSERT_OK(CALL(unserved, NOW, NOW, ignore_destination, NULL));
    ASSERT_OK(CALL(deliverable, DESTINATION, NOW, &(bool){false}));
    ASSERT_OK(CALL(purge, NOW, 2, &(uint64_t){0}));

    int64_t read = entries_read() - before;
    cr_assert(read > 0 && read < 500, "%d entries were read", (int)read);
}

static void analyse_when_all_are(const char *state, const char *then)
{
    char statement[512];
    snprintf(statement, sizeof statement,
             "ALTER TABLE ackline_outbox SET (autovacuum_enabled = off);"
             "INSERT INTO ackline_outbox (destination, topic, body, id, key, partition, state)"
             " SELECT 'main', 'topic', '', int4send(n), int4send(n), 0, %s"
             " FROM generate_series(1, " PILE ") AS n; ANALYZE ackline_outbox;"
             "DELETE FROM ackline_outbox",
             state);
    psql(statement);
    psql(then);
}

Test(postgres_plans, no_call_reads_the_backlog_after_statistics_saw_only_ready_rows)
{
    analyse_when_all_are("0", "TRUNCATE ackline_outbox");
    pile_up_and_count_reads();
}

Test(postgres_plans, no_call_reads_the_backlog_after_statistics_saw_only_blocked_rows)
{
    analyse_when_all_are("4", "TRUNCATE ackline_outbox");
    pile_up_and_count_reads();
}

Test(postgres_plans, no_call_reads_the_backlog_after_statistics_saw_pages_with_no_rows)
{
    analyse_when_all_are("6", "VACUUM (TRUNCATE off) ackline_outbox");
    pile_up_and_count_reads();
}

Test(postgres_opening, tables_are_made_only_when_allowed_and_never_over_another_programs)
{
    ackline_postgres_options options =
        ACKLINE_POSTGRES_OPTIONS(.flags = ACKLINE_POSTGRES_MUST_EXIST);
    ASSERT_STATUS(ackline_postgres_store_open(engine, fixture_address(), &options, &store),
                  ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "not an outbox");

    fixture_sql("CREATE TABLE ackline_outbox (theirs integer)");
    ASSERT_STATUS(fixture_try_open(engine, &store), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "\"ackline_outbox\" already exists");
    cr_assert_eq(fixture_number("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema"),
                 1);
}

Test(postgres_opening, no_error_holds_any_part_of_a_password)
{
    const struct {
        const char *password, *query;
        ackline_status status;
        const char *cause;
    } cases[] = {
        {"hunter2", "", ACKLINE_STORE, "authentication failed"},
        {"hunter2%zz", "", ACKLINE_INVALID, "malformed"},
        {"hunter2", "?pasword=hunter2", ACKLINE_INVALID, "unknown parameter"},
        {"hunter2/hunter2", "", ACKLINE_INVALID, "%2F"},
        {"hunter2@127.0.0.1:hunter2", "", ACKLINE_INVALID, "%40"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char url[256];
        snprintf(url, sizeof url, "postgresql://ackline:%s@127.0.0.1:%s/postgres%s",
                 cases[i].password, getenv("PGPORT"), cases[i].query);
        ASSERT_STATUS(ackline_postgres_store_open(engine, url, NULL, &store), cases[i].status);
        ASSERT_CONTAINS(ackline_last_error(), cases[i].cause);
        cr_assert_null(strstr(ackline_last_error(), "hunter"), "%s", ackline_last_error());
    }
}
