#include "command/command.h"
#include "command/console.h"
#include "command/relay_service.h"
#include "command/signals.h"
#include "command/tracing.h"

#include <ackline/extension.h>

static const char about[] =
    "Deliver an outbox's records, each at least once, until SIGTERM or Ctrl-C.\n"
    "Any number of relays may serve one outbox; they share its partitions.";

typedef struct request {
    const char *outbox_url, *destination, *config;
    akl_target target;
    bool drain;
} request;

static ackline_status check(const request *asked)
{
    if (asked->config && (asked->target.url || asked->target.count || asked->destination))
        return ackline_set_error(
            ACKLINE_INVALID, "with --config, destinations and their properties belong in the file");
    if (!asked->config && !asked->outbox_url)
        return ackline_set_error(ACKLINE_INVALID, "--outbox is needed");
    if (!asked->config && !asked->target.url)
        return ackline_set_error(ACKLINE_INVALID,
                                 "--to is needed; --to memory:// acks and discards every record");
    return ACKLINE_OK;
}

/* Returns an exit status. */
static int make_plan(const request *asked, akl_relay_plan *plan)
{
    if (!akl_succeeded(check(asked)))
        return AKL_EXIT_USAGE;
    const int status =
        asked->config
            ? akl_plan_read_file(plan, asked->config)
            : akl_exit_status(akl_plan_add_target(plan, asked->destination, &asked->target));
    if (asked->outbox_url)
        plan->outbox_url = asked->outbox_url;
    if (status != AKL_EXIT_OK || plan->outbox_url)
        return status;
    akl_say("--outbox is needed, or a url under [outbox]");
    return AKL_EXIT_USAGE;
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
    int status = make_plan(asked, relay->plan);
    if (status != AKL_EXIT_OK)
        return status;
    status = akl_relay_start(relay);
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
         .text = &asked.destination, .is_single = true},
        AKL_TARGET_OPTIONS(&asked.target),
        {"config", "FILE", "an INI file that describes several destinations", .text = &asked.config,
         .is_single = true},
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
