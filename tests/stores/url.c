/* The URLs by which the command and the nginx module name a store. */
#include "stage.h"

#include <engine/url/store_url.h>
#include <stdio.h>

TestSuite(url, .init = stage_engine, .fini = stage_close);

static ackline_status open_file(akl_store_mode mode)
{
    char url[4200];
    snprintf(url, sizeof url, "sqlite:%s", fixture_address());
    return akl_store_open(engine, url, mode, &store);
}

Test(url, only_create_makes_a_file)
{
    ASSERT_STATUS(open_file(AKL_STORE_EXISTING), ACKLINE_STORE);
    ASSERT_OK(open_file(AKL_STORE_CREATE));
}

Test(url, only_join_adds_to_another_programs_database)
{
    fixture_sql("CREATE TABLE orders (id)");
    ASSERT_STATUS(open_file(AKL_STORE_CREATE), ACKLINE_STORE);
    ASSERT_OK(open_file(AKL_STORE_JOIN));
}

Test(url, a_malformed_one_is_refused_with_the_right_form)
{
    const char *cases[][2] = {{"outbox.db", "must start with sqlite:"},
                              {"sqlite://outbox.db", "with no //"},
                              {"sqlite:", "path is empty"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_STATUS(akl_store_open(engine, cases[i][0], AKL_STORE_EXISTING, &store),
                      ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), cases[i][1]);
    }
}
