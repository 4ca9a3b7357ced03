/* A PostgreSQL store's login from properties. Runs under tests/servers/postgres. */
#include <ackline/url.h>
#include <stdio.h>
#include <stdlib.h>
#include <tests/support/support.h>

static ackline_engine *engine;

static void set_up(void)
{
    const char *password = getenv("PGPASSWORD");
    cr_assert_not_null(password);
    setenv("RIGHT", password, 1);
    unsetenv("PGPASSWORD");
    unsetenv("PGUSER");
    ASSERT_OK(ackline_engine_create(NULL, &engine));
}

static void tear_down(void)
{
    ackline_engine_destroy(engine);
}

TestSuite(postgres, .init = set_up, .fini = tear_down);

static ackline_status try_open(const char *login, const char *rest, ackline_property last)
{
    const ackline_property properties[] = {{"user", "ackline"}, {"env.password", "RIGHT"}, last};
    ackline_store *store;
    char url[256];

    snprintf(url, sizeof url, "postgresql://%s127.0.0.1:%s%s", login, getenv("PGPORT"), rest);
    const ackline_status status = ackline_store_open(engine, url, properties, 3, &store);
    ackline_store_destroy(store);
    return status;
}

Test(postgres, properties_replace_the_login_of_any_url)
{
    const char *cases[][2] = {{"", ""},
                              {"", "/postgres?"},
                              {"other:wrong@", "/postgres"},
                              {"other:wr?ong@", "/postgres"},
                              {"", "/postgres?password=wrong"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ASSERT_OK(try_open(cases[i][0], cases[i][1], (ackline_property){"hints", "off"}));
}

Test(postgres, a_password_stays_text_and_out_of_the_error)
{
    char password[128];
    snprintf(password, sizeof password, "%s&application_name=hunter2", getenv("RIGHT"));
    ASSERT_STATUS(try_open("", "", (ackline_property){"password", password}), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "authentication failed");
    cr_assert_null(strstr(ackline_last_error(), "hunter2"));
}

Test(postgres, create_and_schema_are_passed_on)
{
    ASSERT_STATUS(try_open("", "?schema=mail", (ackline_property){"create", "no"}),
                  ACKLINE_INVALID);
    ASSERT_STATUS(try_open("", "?schema=mail", (ackline_property){"create", "off"}), ACKLINE_STORE);
    ASSERT_OK(try_open("", "", (ackline_property){"schema", "mail"}));
    ASSERT_OK(try_open("", "?schema=mail", (ackline_property){"create", "off"}));
}
