/* `ackline outbox`: an operator's commands. They deliver nothing, and take no lease. */
#include "command/command.h"
#include "command/console.h"
#include "command/outbox_view.h"
#include "command/output.h"
#include "command/relay_plan.h"
#include "engine/base/clock.h"

#include <ackline/extension.h>
#include <ackline/url.h>
#include <inttypes.h>
#include <string.h>

typedef struct request {
    const char *url, *id;
    bool json, creates, joins, held, all;
    bool needs_selection; /* --id or --all */
    akl_target store;
    ackline_row_filter filter;
    double older_than_seconds;
} request;

typedef ackline_status action(ackline_outbox *outbox, const request *asked);

/* clang-format off */
#define COMMON_OPTIONS(asked)                                                                      \
    AKL_OUTBOX_OPTION(&(asked).url),                                                               \
    {"property", "outbox.NAME=VALUE", "set a property of the store; may be repeated",              \
     .letter = 'X', .call = akl_take_store_property, .user = &(asked).store},                      \
    {"json", NULL, "print JSON", .flag = &(asked).json}

#define FILTER_OPTIONS(asked)                                                                      \
    {"destination", "ID", "only this destination's records",                                       \
     .text = &(asked).filter.destination, .is_single = true},                                      \
    {"id", "ID", "only the records with this message id", .text = &(asked).id, .is_single = true}, \
    {"after", "SEQUENCE", "only records later than this one",                                      \
     .whole = &(asked).filter.after_sequence, .most = 0x1p62},                                     \
    {"limit", "N", "only the oldest N",                                                            \
     .whole = &(asked).filter.limit, .least = 1, .most = 0x1p62}
/* clang-format on */

static ackline_status complete(request *asked)
{
    if (!asked->url)
        return ackline_set_error(ACKLINE_INVALID, "--outbox is needed");
    /* An unset shell variable must not widen the selection to everything. */
    if ((asked->id && !*asked->id) || (asked->filter.destination && !*asked->filter.destination))
        return ackline_set_error(ACKLINE_INVALID, "--id and --destination cannot be empty");
    if (asked->needs_selection && !asked->id && !asked->all)
        return ackline_set_error(ACKLINE_INVALID, "say what to delete: give --id ID, or --all");
    asked->filter.struct_size = sizeof asked->filter;
    asked->filter.id = ackline_text(asked->id);
    return ACKLINE_OK;
}

static ackline_status open_store(ackline_engine *engine, request *asked, ackline_store **out)
{
    akl_target_set(&asked->store, "create", asked->creates ? "true" : "false");
    akl_target_set(&asked->store, "join", asked->joins ? "true" : "false");
    return ackline_store_open(engine, asked->url, asked->store.properties, asked->store.count, out);
}

static int run(const akl_syntax *syntax, int argc, char **argv, request *asked, action *act)
{
    int exit_status = AKL_EXIT_OK;
    if (!akl_options_parse(syntax, argc, argv, NULL, &exit_status)) {
        akl_target_release(&asked->store);
        return exit_status;
    }

    const ackline_engine_options options = ACKLINE_ENGINE_OPTIONS(.on_log = akl_console_log);
    ackline_engine *engine = NULL;
    ackline_store *store = NULL;
    ackline_outbox *outbox = NULL;
    ackline_status status = complete(asked);
    if (status == ACKLINE_OK)
        status = ackline_engine_create(&options, &engine);
    if (status == ACKLINE_OK)
        status = open_store(engine, asked, &store);
    if (status == ACKLINE_OK)
        status = ackline_outbox_create(engine, store, NULL, &outbox);
    if (status == ACKLINE_OK)
        status = act(outbox, asked);
    exit_status = akl_exit_status(status);

    ackline_outbox_destroy(outbox);
    ackline_store_destroy(store);
    ackline_engine_destroy(engine);
    akl_target_release(&asked->store);
    return exit_status;
}

/* A run of batches can fail part of the way, and what it did change is still worth knowing. */
static ackline_status report_change(ackline_status status, const request *asked, const char *verb,
                                    uint64_t changed)
{
    if (status != ACKLINE_OK && changed == 0)
        return status;
    if (asked->json)
        akl_output_json(json_pack("{sI}", verb, (json_int_t)changed));
    else
        printf("%s %" PRIu64 " record%s\n", verb, changed, changed == 1 ? "" : "s");
    return status;
}

/* An id names one record, so finding none means that the operator's work was not done. */
static ackline_status require_match(ackline_status status, const request *asked, uint64_t changed)
{
    if (status != ACKLINE_OK || changed > 0 || !asked->id)
        return status;
    return ackline_set_error(ACKLINE_NOT_FOUND, "the id matches no %s record%s",
                             asked->held ? "held" : "failed",
                             asked->held && !asked->filter.destination
                                 ? "; one that only lacks a relay needs --destination too"
                                 : "");
}

static ackline_status init(ackline_outbox *outbox, const request *asked)
{
    /* Reading proves that the tables are there, whether or not the store connects lazily. */
    const ackline_row_filter nothing = ACKLINE_ROW_FILTER(.after_sequence = INT64_MAX, .limit = 1);
    ackline_status status = akl_outbox_print_rows(outbox, &nothing, asked->json);
    if (status == ACKLINE_OK)
        puts(asked->json ? "{\"ready\":true}" : "the outbox is ready");
    return status;
}

static int run_init(int argc, char **argv)
{
    request asked = {.creates = true};
    const akl_option options[] = {
        COMMON_OPTIONS(asked),
        {"join", NULL, "allow a SQLite file that holds an application's tables",
         .flag = &asked.joins},
        {0},
    };
    const akl_syntax syntax = {"ackline outbox init", NULL,
                               "Create the outbox's tables, unless they exist.", options};
    return run(&syntax, argc, argv, &asked, init);
}

static ackline_status stats(ackline_outbox *outbox, const request *asked)
{
    return akl_outbox_print_stats(outbox, asked->json);
}

static int run_stats(int argc, char **argv)
{
    request asked = {0};
    const akl_option options[] = {COMMON_OPTIONS(asked), {0}};
    const akl_syntax syntax = {"ackline outbox stats", NULL,
                               "Show each destination's backlog, and who owns its partitions.",
                               options};
    return run(&syntax, argc, argv, &asked, stats);
}

static ackline_status take_state(char *word, void *user)
{
    uint32_t named = strcmp(word, "pending") == 0 ? ACKLINE_ROWS_PENDING : 0;
    for (ackline_row_state state = ACKLINE_ROW_READY; state <= ACKLINE_ROW_COMPLETED; state++)
        if (strcmp(word, ackline_row_state_text(state)) == 0)
            named = ACKLINE_ROWS(state);
    *(uint32_t *)user |= named;
    return named ? ACKLINE_OK
                 : ackline_set_error(ACKLINE_INVALID,
                                     "--state must be pending, ready, waiting, held, tripped, "
                                     "behind, failed or completed");
}

static ackline_status list(ackline_outbox *outbox, const request *asked)
{
    return akl_outbox_print_rows(outbox, &asked->filter, asked->json);
}

static int run_list(int argc, char **argv)
{
    request asked = {0};
    const akl_option options[] = {
        COMMON_OPTIONS(asked),
        {"state", "STATE", "only pending, held, failed, ... records; may be repeated",
         .call = take_state, .user = &asked.filter.states},
        FILTER_OPTIONS(asked),
        {0},
    };
    const akl_syntax syntax = {"ackline outbox list", NULL, "List records, the oldest first.",
                               options};
    return run(&syntax, argc, argv, &asked, list);
}

static ackline_status requeue(ackline_outbox *outbox, const request *asked)
{
    uint64_t changed = 0;
    ackline_status status = ackline_outbox_requeue(outbox, &asked->filter, &changed);
    return require_match(report_change(status, asked, "requeued", changed), asked, changed);
}

static int run_requeue(int argc, char **argv)
{
    request asked = {0};
    const akl_option options[] = {COMMON_OPTIONS(asked), FILTER_OPTIONS(asked), {0}};
    const akl_syntax syntax = {"ackline outbox requeue", NULL,
                               "Make failed records pending again, with fresh attempts.", options};
    return run(&syntax, argc, argv, &asked, requeue);
}

static ackline_status discard(ackline_outbox *outbox, const request *asked)
{
    ackline_row_filter filter = asked->filter;
    filter.states = ACKLINE_ROWS(asked->held ? ACKLINE_ROW_HELD : ACKLINE_ROW_FAILED);
    uint64_t changed = 0;
    ackline_status status = ackline_outbox_discard(outbox, &filter, &changed);
    return require_match(report_change(status, asked, "discarded", changed), asked, changed);
}

static int run_discard(int argc, char **argv)
{
    request asked = {.needs_selection = true};
    const akl_option options[] = {
        COMMON_OPTIONS(asked),
        {"all", NULL, "all that the other options select; this or --id is needed",
         .flag = &asked.all},
        {"held", NULL, "discard held records instead of failed ones", .flag = &asked.held},
        FILTER_OPTIONS(asked),
        {0},
    };
    const akl_syntax syntax = {
        "ackline outbox discard", NULL,
        "Delete failed records for good, and let their keys go on.\n"
        "Held records that only lack a relay go only if --destination names theirs.",
        options};
    return run(&syntax, argc, argv, &asked, discard);
}

static ackline_status purge(ackline_outbox *outbox, const request *asked)
{
    uint64_t changed = 0;
    uint64_t age_ns = (uint64_t)(asked->older_than_seconds * (double)AKL_NS_PER_SECOND);
    ackline_status status = ackline_outbox_purge(outbox, age_ns, &changed);
    return report_change(status, asked, "purged", changed);
}

static int run_purge(int argc, char **argv)
{
    request asked = {0};
    const akl_option options[] = {
        COMMON_OPTIONS(asked),
        {"older-than", "SECONDS", "only those completed at least this long ago",
         .real = &asked.older_than_seconds, .most = 1e9},
        {0},
    };
    const akl_syntax syntax = {"ackline outbox purge", NULL,
                               "Delete the completed records that were kept.", options};
    return run(&syntax, argc, argv, &asked, purge);
}

int akl_command_outbox(int argc, char **argv)
{
    static const akl_command commands[] = {
        {"init", run_init, "create the tables"},
        {"stats", run_stats, "show the backlog, and who owns the partitions"},
        {"list", run_list, "list records"},
        {"requeue", run_requeue, "make failed records pending again"},
        {"discard", run_discard, "delete failed or held records"},
        {"purge", run_purge, "delete completed records"},
        {0},
    };
    return akl_command_dispatch("ackline outbox", "Inspect and repair an outbox.", commands, argc,
                                argv);
}
