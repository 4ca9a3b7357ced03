/* The URLs that name a store. */
#include "stage.h"

#include <ackline/url.h>
#include <stdio.h>

TestSuite(url, .init = stage_engine, .fini = stage_close);

static ackline_status open_file(const char *name, const char *value)
{
    char url[4200];
    snprintf(url, sizeof url, "sqlite:%s", fixture_address());
    return ackline_store_open(engine, url, &(ackline_property){name, value}, name ? 1 : 0, &store);
}

Test(url, only_create_makes_a_file)
{
    ASSERT_STATUS(open_file("create", "false"), ACKLINE_STORE);
    ASSERT_OK(open_file(NULL, NULL));
}

Test(url, only_join_adds_to_another_programs_database)
{
    fixture_sql("CREATE TABLE orders (id)");
    ASSERT_STATUS(open_file(NULL, NULL), ACKLINE_STORE);
    ASSERT_OK(open_file("join", "true"));
}

Test(url, a_malformed_one_is_refused_with_the_right_form)
{
    const char *cases[][2] = {{"outbox.db", "must start with sqlite:"},
                              {"sqlite://outbox.db", "with no //"},
                              {"sqlite:", "path is empty"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_STATUS(ackline_store_open(engine, cases[i][0], NULL, 0, &store), ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), cases[i][1]);
    }
}
