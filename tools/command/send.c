#include "command/send.h"

#include "command/command.h"
#include "command/console.h"
#include "command/relay_plan.h"
#include "command/tracing.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char about[] =
    "Send each line of the files, or of standard input, as a message, and wait for every outcome.\n"
    "A line of jsonl is {\"body\": ..., \"key\": ...}; one of kcat is as kcat -J prints it.\n"
    "Without --to, they go to memory://, which acks and discards them.\n"
    "Exits with 0 if all were acked, 1 if not, and 2 for bad usage or input.";

static ackline_status take_format(char *format, void *user)
{
    static const char *const names[] = {[AKL_FORMAT_LINES] = "lines",
                                        [AKL_FORMAT_JSONL] = "jsonl",
                                        [AKL_FORMAT_RAW] = "raw",
                                        [AKL_FORMAT_KCAT] = "kcat"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(format, names[i]) == 0) {
            *(akl_format *)user = (akl_format)i;
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "--format must be raw, kcat, lines or jsonl");
}

static ackline_status check_outbox_options(const akl_send_request *request)
{
    if (!request->outbox_url && (request->no_relay || request->destination))
        return ackline_set_error(ACKLINE_INVALID, "--no-relay and --destination need --outbox");
    if (request->no_relay && request->target.url)
        return ackline_set_error(ACKLINE_INVALID,
                                 "with --no-relay, give --to to the relay instead");
    if (request->outbox_url && !akl_format_is_json(request->input.format) &&
        !ackline_text(request->input.topic).size)
        return ackline_set_error(ACKLINE_INVALID, "a stored message needs a topic; give --topic");
    if (request->outbox_url && !request->no_relay && !request->target.url)
        return ackline_set_error(ACKLINE_INVALID, "--to is needed, or --no-relay to only store; "
                                                  "--to memory:// acks and discards every record");
    return ACKLINE_OK;
}

static ackline_status complete(akl_send_request *request)
{
    akl_input *input = &request->input;
    if (input->options.key_delimiter.size && input->format != AKL_FORMAT_LINES)
        return ackline_set_error(ACKLINE_INVALID, "--key-delimiter needs --format lines");
    ackline_producer_options options;
    ackline_status status = akl_target_read_options(&request->target, &options);
    if (status != ACKLINE_OK)
        return status;
    input->id_header = akl_properties_id_header(request->target.properties);
    input->max_message_bytes = options.max_message_bytes;
    if (!input->topic)
        input->topic = options.topic;
    if (ackline_text(input->topic).size > ACKLINE_MAX_TOPIC_BYTES)
        return ackline_set_error(ACKLINE_INVALID, "the topic is longer than %d bytes",
                                 ACKLINE_MAX_TOPIC_BYTES);
    const char *url = request->target.url;
    if (url && strncasecmp(url, "kafka:", strlen("kafka:")) == 0 &&
        !akl_format_is_json(input->format) && !ackline_text(input->topic).size)
        return ackline_set_error(ACKLINE_INVALID, "Kafka needs a topic; give --topic");
    return check_outbox_options(request);
}

static int run(akl_send_request *request)
{
    if (!akl_succeeded(akl_kafka_options_apply(&request->kafka, &request->target)) ||
        !akl_succeeded(complete(request)) || !akl_input_check(&request->input))
        return AKL_EXIT_USAGE;
    int status = request->outbox_url ? akl_send_through_outbox(request) : akl_send_direct(request);
    if (request->input.bad_lines == 0)
        return status;
    fprintf(stderr, "bad lines %" PRIu64 ", not sent\n", request->input.bad_lines);
    return AKL_EXIT_USAGE;
}

int akl_command_send(int argc, char **argv)
{
    akl_send_request request = {0};
    const akl_option options[] = {
        AKL_TARGET_OPTIONS(&request.target),
        AKL_KAFKA_OPTIONS(&request.kafka, &request.target),
        {"topic", "TOPIC", "the topic of lines that name none, and of all kcat's records",
         .letter = 't', .text = &request.input.topic},
        {"format", "lines|jsonl|raw|kcat", "default lines; raw sends each file whole",
         .call = take_format, .user = &request.input.format},
        AKL_MESSAGE_OPTIONS(&request.input.options),
        {"json", NULL, "print each confirmation on standard output", .flag = &request.json},
        AKL_OUTBOX_OPTION(&request.outbox_url),
        {"destination", "ID", "the destination to store for; default \"default\"",
         .text = &request.destination, .is_single = true},
        {"no-relay", NULL, "only store; a relay delivers later", .flag = &request.no_relay},
        AKL_TRACE_OPTION(&request.trace),
        AKL_FAIL_TOPIC_OPTION(&request.target),
        {0},
    };
    const akl_syntax syntax = {"ackline send", "[FILE...]", about, options};

    int status = AKL_EXIT_OK;
    if (akl_options_parse(&syntax, argc, argv, &request.input.files, &status))
        status = run(&request);
    akl_input_release(&request.input);
    akl_target_release(&request.target);
    free(request.kafka.url);
    return status;
}
