#include "command/command.h"
#include "command/console.h"
#include "command/relay_service.h"
#include "command/signals.h"
#include "command/tracing.h"

static const char about[] =
    "Deliver an outbox's records, each at least once, until SIGTERM or Ctrl-C.\n"
    "Any number of relays may serve one outbox; they share its partitions.";

typedef struct request {
    const char *outbox_url, *destination, *config;
    akl_target target;
    bool drain;
} request;

static bool make_plan(const request *asked, akl_relay_plan *plan)
{
    if (asked->config && (asked->target.url || asked->target.count || asked->destination)) {
        akl_say("with --config, destinations and their properties belong in the file");
        return false;
    }
    if (asked->config
            ? !akl_plan_read_file(plan, asked->config)
            : !akl_succeeded(akl_plan_add_target(plan, asked->destination, &asked->target)))
        return false;
    if (asked->outbox_url)
        plan->outbox_url = asked->outbox_url;
    if (!plan->outbox_url)
        akl_say("--outbox is needed%s", asked->config ? ", or a url under [outbox]" : "");
    return plan->outbox_url != NULL;
}

static int drain(akl_relay *relay)
{
    bool is_drained = akl_relay_drain(relay);
    akl_relay_close(relay);
    return akl_relay_report(relay) && is_drained ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

/* A service that is told to stop has succeeded, whatever became of single records. */
static int serve(akl_relay *relay)
{
    while (!akl_relay_should_stop()) {
        akl_signals_poll(NULL, 0, AKL_PROGRESS_MS);
        akl_relay_show_progress(relay);
    }
    akl_relay_close(relay);
    akl_relay_report(relay);
    return AKL_EXIT_OK;
}

static int run(const request *asked, akl_relay *relay)
{
    if (!make_plan(asked, relay->plan))
        return AKL_EXIT_USAGE;
    int status = akl_relay_start(relay);
    if (status == AKL_EXIT_OK)
        status = asked->drain ? drain(relay) : serve(relay);
    akl_relay_release(relay);
    return status;
}

int akl_command_relay(int argc, char **argv)
{
    request asked = {0};
    akl_relay_plan plan = {0};
    akl_relay relay = {.plan = &plan};
    const akl_option options[] = {
        AKL_OUTBOX_OPTION(&asked.outbox_url),
        {"destination", "ID", "the destination to serve; default \"default\"",
         .text = &asked.destination},
        AKL_TARGET_OPTIONS(&asked.target),
        {"config", "FILE", "an INI file that describes several destinations",
         .text = &asked.config},
        {"drain", NULL, "stop once nothing deliverable is pending", .flag = &asked.drain},
        {"json", NULL, "print each confirmation before its record is marked done",
         .flag = &relay.json},
        AKL_TRACE_OPTION(&relay.trace),
        AKL_METRICS_OPTION(&relay.metrics_address),
        AKL_FAIL_TOPIC_OPTION(&asked.target),
        {0},
    };
    const akl_syntax syntax = {"ackline relay", NULL, about, options};

    int status = AKL_EXIT_OK;
    if (akl_options_parse(&syntax, argc, argv, NULL, &status))
        status = run(&asked, &relay);
    akl_plan_release(&plan);
    akl_target_release(&asked.target);
    return status;
}
