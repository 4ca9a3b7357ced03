/* How the PostgreSQL store reaches its tables: slow or silent links, hosts, poolers and schemas. */
#include "proxy.h"
#include "stage.h"

#include <ackline/postgres.h>
#include <dirent.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STORES_BACKENDS                                                                            \
    " FROM pg_stat_activity WHERE pid <> pg_backend_pid()"                                         \
    " AND application_name = current_setting('application_name')"

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    cr_assert_not_null(value, "%s is not set; run this through CTest", name);
    return value;
}

/* The fixture's URL with other ports, and more parameters. */
static const char *url_with(const char *ports, const char *parameters)
{
    static char url[1400];
    snprintf(url, sizeof url, "%s&host=%s&port=%s%s", fixture_address(),
             strchr(ports, ',') ? "127.0.0.1,127.0.0.1" : "127.0.0.1", ports, parameters);
    return url;
}

static ackline_status open_url(const char *url, uint32_t flags, const char *schema)
{
    /* So long that a wait which only the timeout ends fails the test. */
    ackline_postgres_options options =
        ACKLINE_POSTGRES_OPTIONS(.flags = flags, .timeout_ns = 100 * GUARD_NS, .schema = schema);
    return ackline_postgres_store_open(engine, url, &options, &store);
}

static void open_through_proxy(void)
{
    stage_engine();
    char port[8];
    snprintf(port, sizeof port, "%u", proxy_start());
    ASSERT_OK(open_url(url_with(port, ""), 0, NULL));
}

static bool is_connecting(void)
{
    DIR *threads = opendir("/proc/self/task");
    REQUIRE(threads);
    bool found = false;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        char path[300], name[32] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        found |= fgets(name, sizeof name, file) && strstr(name, "ackline-connect");
        fclose(file);
    }
    closedir(threads);
    return found;
}

static void close_proxy(void)
{
    proxy_stop();
    AWAIT(!is_connecting());
    stage_close();
}

TestSuite(postgres_link, .init = open_through_proxy, .fini = close_proxy);

static latch finished;

static void *add_until_interrupted(void *unused)
{
    REQUIRE(try_add(row_with("interrupted", NULL)) == ACKLINE_STORE);
    REQUIRE(strstr(ackline_last_error(), "interrupted"));
    latch_arrive(&finished);
    return unused;
}

static void interrupt_a_held_call(void)
{
    uint32_t before = latch_count(&finished);
    proxy_allow(0);
    pthread_t adder = thread_start(add_until_interrupted, NULL);
    AWAIT(proxy_is_holding());
    CALL(interrupt, true);
    latch_await(&finished, before + 1);
    thread_join(adder);
}

Test(postgres_link, an_interrupt_ends_waits_for_a_silent_server_until_it_is_cleared)
{
    interrupt_a_held_call();
    add_until_interrupted(NULL);
    CALL(interrupt, false);
    proxy_allow(INT64_MAX);
    add("after", NULL);
    ASSERT_TEXT(all_rows(), "after:ready");
}

Test(postgres_link, an_interrupt_ends_the_wait_to_connect)
{
    /* A failed call leaves the store with no connection. */
    CALL(interrupt, true);
    add_until_interrupted(NULL);
    CALL(interrupt, false);
    AWAIT(fixture_number("SELECT count(*)" STORES_BACKENDS) == 0);

    interrupt_a_held_call();
    cr_assert(is_connecting());
}

static void *listen_until_cancelled(void *cancel_fd)
{
    REQUIRE(!CALL(await_commit, *(int *)cancel_fd));
    latch_arrive(&finished);
    return NULL;
}

static void cancel_listener(pthread_t listener, int cancel_fd)
{
    eventfd_write(cancel_fd, 1);
    latch_await(&finished, 1);
    thread_join(listener);
    close(cancel_fd);
}

Test(postgres_link, a_listener_can_be_cancelled_while_it_connects)
{
    proxy_allow(0);
    int cancel_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t listener = thread_start(listen_until_cancelled, &cancel_fd);
    AWAIT(proxy_is_holding());
    cancel_listener(listener, cancel_fd);
}

static void *add_120_large_rows(void *status)
{
    static char body[100000], ids[120][4];
    ackline_row rows[120];
    const ackline_row *pointers[120];
    bool duplicate[120] = {0};
    for (int i = 0; i < 120; i++) {
        snprintf(ids[i], sizeof ids[i], "%d", i);
        rows[i] = row_with(ids[i], NULL);
        rows[i].body = (ackline_bytes){body, sizeof body};
        pointers[i] = &rows[i];
    }
    *(ackline_status *)status = CALL(append, pointers, 120, duplicate, NULL);
    return NULL;
}

Test(postgres_link, a_large_write_may_take_longer_to_arrive_than_a_transaction_may_idle)
{
    proxy_allow(1000000);
    ackline_status status;
    pthread_t adder = thread_start(add_120_large_rows, &status);
    AWAIT(proxy_is_holding());
    /* By the server's clock: until the backend has gone, or has outlived the limit. */
    AWAIT(fixture_number("SELECT count(*)" STORES_BACKENDS
                         " AND state_change > now() - interval '3.5 s'") == 0);
    proxy_allow(INT64_MAX);
    thread_join(adder);
    cr_assert_eq(status, ACKLINE_OK);
    cr_assert_eq(fixture_number("SELECT sum(length(body)) FROM ackline_outbox"), 12000000);
}

Test(postgres_link, the_idle_limit_is_short_again_once_a_large_write_has_arrived)
{
    fixture_sql("CREATE TABLE seen (idle_limit text);"
                "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen"
                "    VALUES (current_setting(''idle_in_transaction_session_timeout''));"
                "    RETURN NULL; END';"
                "CREATE CONSTRAINT TRIGGER note AFTER INSERT ON ackline_outbox INITIALLY DEFERRED"
                "    FOR EACH ROW EXECUTE FUNCTION note()");
    ackline_status status;
    add_120_large_rows(&status);
    ASSERT_OK(status);
    cr_assert_eq(fixture_number("SELECT count(*) FROM seen WHERE idle_limit = '3s'"), 120);
}

TestSuite(postgres_routes, .init = stage_engine, .fini = stage_close);

Test(postgres_routes, a_url_that_lists_the_standby_first_finds_the_primary)
{
    char ports[16];
    snprintf(ports, sizeof ports, "%s,%s", setting("ACKLINE_TEST_STANDBY_PORT"), setting("PGPORT"));
    ASSERT_OK(open_url(url_with(ports, ""), 0, NULL));
    add("a", NULL);
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox"), 1);
}

Test(postgres_routes, a_standby_alone_is_refused_unless_the_url_asks_for_it)
{
    const char *port = setting("ACKLINE_TEST_STANDBY_PORT");
    ASSERT_STATUS(open_url(url_with(port, ""), ACKLINE_POSTGRES_MUST_EXIST, NULL), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "read-only");
    ASSERT_STATUS(
        open_url(url_with(port, "&target_session_attrs=any"), ACKLINE_POSTGRES_MUST_EXIST, NULL),
        ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "not an outbox");
}

static void expect_answer(PGconn *link, const char *query, const char *expected)
{
    PGresult *result = PQexec(link, query);
    cr_assert_eq(PQntuples(result), 1, "%s", PQerrorMessage(link));
    ASSERT_TEXT(PQgetvalue(result, 0, 0), expected);
    PQclear(result);
}

Test(postgres_routes, through_pgbouncer_a_schema_works_and_nothing_is_left_in_the_session)
{
    fixture_isolate();
    const char *port = setting("ACKLINE_TEST_PGBOUNCER_PORT");
    ASSERT_OK(open_url(url_with(port, "&schema=mail"), 0, NULL));
    heartbeat(&owner, NOW, LEASE_NS, NULL);
    add("a", NULL);
    ASSERT_TEXT(fetched(), "a");
    cr_assert_eq(fixture_number("SELECT count(*) FROM mail.ackline_outbox"), 1);

    int cancel_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t listener = thread_start(listen_until_cancelled, &cancel_fd);
    AWAIT(fixture_number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                         " AND (query = 'SELECT pg_backend_pid()' OR query LIKE 'LISTEN%')"));
    PGconn *neighbour = PQconnectdb(url_with(port, ""));
    expect_answer(neighbour, "SHOW search_path", "\"$user\", public");
    cancel_listener(listener, cancel_fd);
    expect_answer(neighbour, "SELECT count(*) FROM pg_listening_channels()", "0");
    expect_answer(neighbour, "SELECT count(*) FROM pg_prepared_statements", "0");
    PQfinish(neighbour);
}

Test(postgres_routes, a_schema_is_a_name_whatever_it_holds_and_wherever_it_is_given)
{
    fixture_isolate();
    const char *name = "My \"odd\"; 'name', a&b";
    ASSERT_OK(open_url(fixture_address(), 0, name));
    add("a", NULL);
    ackline_store_destroy(store);

    const char *url =
        url_with(setting("PGPORT"), "&schema=My%20%22odd%22;%20'name',%20a%26b&keepalives=1");
    ASSERT_OK(open_url(url, ACKLINE_POSTGRES_MUST_EXIST, NULL));
    fixture_sql("BEGIN; SET LOCAL search_path = theirs, public");
    ackline_row row = row_with("joined", NULL);
    ASSERT_OK(CALL(append, &(const ackline_row *){&row}, 1, &(bool){false}, fixture_connection()));
    expect_answer(fixture_connection(), "SHOW search_path", "theirs, public");
    fixture_sql("COMMIT");
    ASSERT_TEXT(all_rows(), "a:ready joined:ready");
    expect_answer(fixture_connection(),
                  "SELECT schemaname FROM pg_tables WHERE tablename = 'ackline_outbox'", name);
}

Test(postgres_routes, a_mistyped_schema_creates_nothing_and_is_named)
{
    const char *port = setting("PGPORT");
    ASSERT_STATUS(open_url(url_with(port, "&schema=mistyped"), ACKLINE_POSTGRES_MUST_EXIST, NULL),
                  ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "mistyped, has no schema that exists");
    ASSERT_STATUS(open_url(fixture_address(), ACKLINE_POSTGRES_MUST_EXIST, "public"),
                  ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "public, has no table");
    cr_assert_eq(fixture_number("SELECT count(*) FROM pg_namespace WHERE nspname = 'mistyped'"), 0);
    cr_assert_eq(fixture_number("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), 0);
}

Test(postgres_routes, a_schema_that_the_server_would_cut_or_misread_is_refused)
{
    char too_long[65] = "";
    memset(too_long, 'x', 64);
    const char *cases[][3] = {{"&schema=", NULL, "1 to 63 bytes"},
                              {"", too_long, "1 to 63 bytes"},
                              {"", "$user", "$user"},
                              {"&schema=%zz", NULL, "malformed"},
                              {"&schema=a", "b", "different schemas"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_STATUS(open_url(url_with(setting("PGPORT"), cases[i][0]), 0, cases[i][1]),
                      ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), cases[i][2]);
    }
}
