/* Usage: gateway PORT URL [NAME=VALUE...]. Serves POST /events, GET /ready and GET /metrics. */
#include <ackline/ackline.h>
#include <ackline/url.h>
#include <err.h>
#include <evhttp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static ackline_engine *engine;
static ackline_producer *producer;
static bool is_stopping;

static ackline_status add_body(ackline_bytes text, void *buffer)
{
    return evbuffer_add(buffer, text.data, text.size) ? ACKLINE_NO_MEMORY : ACKLINE_OK;
}

static void on_confirm(const ackline_confirmation *sent, void *unused)
{
    int code = sent->outcome == ACKLINE_ACKED ? 200 : sent->outcome == ACKLINE_FAILED ? 502 : 504;
    evhttp_send_reply((struct evhttp_request *)(uintptr_t)sent->token, code, NULL, NULL);
}

/* Returns an HTTP status, or zero if on_confirm will answer: within two seconds, come what may. */
static int send_event(struct evhttp_request *request)
{
    struct evbuffer *in = evhttp_request_get_input_buffer(request);
    ackline_message event = ACKLINE_MESSAGE(.token = (uintptr_t)request);
    event.body = (ackline_bytes){evbuffer_pullup(in, -1), evbuffer_get_length(in)};
    event.confirm_timeout_ns = 2000000000;
    ackline_status status = ackline_send(producer, &event);
    return !status ? 0 : status == ACKLINE_FULL ? 429 : status == ACKLINE_TOO_LARGE ? 413 : 503;
}

static void on_request(struct evhttp_request *request, void *unused)
{
    const char *path = evhttp_request_get_uri(request);
    ackline_health health = ACKLINE_HEALTH();
    int code = 404;
    if (strcmp(path, "/events") == 0) {
        code = evhttp_request_get_command(request) == EVHTTP_REQ_POST ? send_event(request) : 405;
    } else if (strcmp(path, "/ready") == 0) {
        ackline_producer_health(producer, &health);
        code = health.state == ACKLINE_HEALTH_READY && !is_stopping ? 200 : 503;
    } else if (strcmp(path, "/metrics") == 0) {
        evhttp_add_header(request->output_headers, "Content-Type", ACKLINE_METRICS_CONTENT_TYPE);
        code = ackline_metrics_render(engine, 0, add_body, request->output_buffer) ? 500 : 200;
    }
    if (code)
        evhttp_send_reply(request, code, NULL, NULL);
}

static void on_event(evutil_socket_t fd, short what, void *loop)
{
    if (what & EV_SIGNAL) /* refuse new events, and go on confirming the rest */
        is_stopping = ackline_engine_close_begin(engine, 5000000000) == ACKLINE_OK;
    else if (ackline_engine_poll(engine, 256, NULL) == ACKLINE_CLOSED)
        event_base_loopexit(loop, &(struct timeval){.tv_usec = 100000}); /* for the last answers */
}

int main(int argc, char **argv)
{
    ackline_property properties[64] = {{"topic", "events"}, {"fail_fast", "on"}};
    if (argc < 3 || argc > 65)
        errx(2, "usage: gateway PORT URL [NAME=VALUE...]");
    for (int i = 3; i < argc; i++) {
        properties[i - 1].name = strsep(&argv[i], "=");
        properties[i - 1].value = argv[i];
    }
    ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL, .on_confirm = on_confirm);
    if (ackline_engine_create(&options, &engine) ||
        ackline_producer_open(engine, argv[2], properties, (size_t)argc - 1, &producer) ||
        ackline_engine_start(engine))
        errx(1, "%s", ackline_last_error());

    struct event_base *loop = event_base_new();
    struct evhttp *http = evhttp_new(loop);
    struct event *events[] = {
        event_new(loop, ackline_engine_fd(engine), EV_READ | EV_PERSIST, on_event, loop),
        evsignal_new(loop, SIGTERM, on_event, loop), evsignal_new(loop, SIGINT, on_event, loop)};
    for (int i = 0; i < 3; i++)
        event_add(events[i], NULL);
    signal(SIGPIPE, SIG_IGN);
    evhttp_set_max_body_size(http, 1 << 20);
    evhttp_set_gencb(http, on_request, NULL);
    if (evhttp_bind_socket(http, "127.0.0.1", (uint16_t)strtoul(argv[1], NULL, 10)) != 0)
        err(1, "port %s", argv[1]);
    event_base_dispatch(loop);

    for (int i = 0; i < 3; i++)
        event_free(events[i]);
    evhttp_free(http);
    event_base_free(loop);
    return ackline_engine_try_destroy(engine) != ACKLINE_OK;
}
