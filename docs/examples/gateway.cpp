/* Usage: gateway PORT URL [NAME=VALUE...]. gateway.c, with a coroutine for each event. */
#include <ackline/ackline.hpp>

#include <csignal>
#include <cstring>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <iostream>
#include <system_error>

using namespace std::chrono_literals;

/* The least that a coroutine needs. Any library's task type will do. */
struct task {
    struct promise_type {
        task get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            std::terminate();
        }
    };
};

template <class T> using owned = std::unique_ptr<T, void (*)(T *)>;

struct gateway {
    ackline::engine engine;
    ackline::producer producer;
    owned<event_base> loop{event_base_new(), event_base_free};
    bool is_stopping = false;
};

static void answer(evhttp_request *request, int code, std::string_view text = "")
{
    evbuffer_add(evhttp_request_get_output_buffer(request), text.data(), text.size());
    evhttp_send_reply(request, code, nullptr, nullptr);
}

static task send_event(const ackline::producer &producer, evhttp_request *request)
{
    evbuffer *in = evhttp_request_get_input_buffer(request);
    const ackline_bytes body = {evbuffer_pullup(in, -1), evbuffer_get_length(in)};

    const ackline::result sent = co_await producer.async_send(
        ACKLINE_MESSAGE(.body = body, .confirm_timeout_ns = ackline::ns(2s)));

    if (sent.status == ACKLINE_OK)
        answer(request, sent ? 200 : sent.outcome == ACKLINE_FAILED ? 502 : 504);
    else
        answer(request, sent.status == ACKLINE_FULL        ? 429
                        : sent.status == ACKLINE_TOO_LARGE ? 413
                                                           : 503);
}

static void on_request(evhttp_request *request, void *user) noexcept
{
    const gateway &self = *static_cast<gateway *>(user);
    const std::string_view path = evhttp_request_get_uri(request);

    if (path == "/events" && evhttp_request_get_command(request) == EVHTTP_REQ_POST) {
        send_event(self.producer, request);
    } else if (path == "/ready") {
        auto health = ACKLINE_HEALTH();
        ackline_producer_health(self.producer.get(), &health);
        answer(request, health.state == ACKLINE_HEALTH_READY && !self.is_stopping ? 200 : 503);
    } else if (path == "/metrics") {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                          ACKLINE_METRICS_CONTENT_TYPE);
        try {
            answer(request, 200, self.engine.metrics());
        } catch (const ackline::error &) {
            answer(request, 500);
        }
    } else {
        answer(request, path == "/events" ? 405 : 404);
    }
}

static void on_event(evutil_socket_t, short what, void *user) noexcept
{
    gateway &self = *static_cast<gateway *>(user);
    const timeval for_last_answers = {0, 100000};

    if (what & EV_SIGNAL) /* refuse new events, and go on confirming the rest */
        self.is_stopping =
            ackline_engine_close_begin(self.engine.get(), ackline::ns(5s)) == ACKLINE_OK;
    else if (ackline_engine_poll(self.engine.get(), 256, nullptr) == ACKLINE_CLOSED)
        event_base_loopexit(self.loop.get(), &for_last_answers);
}

static void serve(uint16_t port, const char *url, const std::vector<ackline_property> &properties)
{
    ackline::engine engine(ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL));
    ackline::producer producer(engine, url, properties);
    gateway self{std::move(engine), std::move(producer)};
    ackline::check(ackline_engine_start(self.engine.get()));

    event_base *loop = self.loop.get();
    const int fd = ackline_engine_fd(self.engine.get());
    const owned<event> events[] = {
        {event_new(loop, fd, EV_READ | EV_PERSIST, on_event, &self), event_free},
        {evsignal_new(loop, SIGTERM, on_event, &self), event_free},
        {evsignal_new(loop, SIGINT, on_event, &self), event_free}};
    for (const auto &each : events)
        event_add(each.get(), nullptr);
    std::signal(SIGPIPE, SIG_IGN);

    const owned<evhttp> http(evhttp_new(loop), evhttp_free);
    evhttp_set_max_body_size(http.get(), 1 << 20);
    evhttp_set_gencb(http.get(), on_request, &self);
    if (evhttp_bind_socket(http.get(), "127.0.0.1", port) != 0)
        throw std::system_error(errno, std::generic_category(), "port " + std::to_string(port));
    event_base_dispatch(loop);
}

int main(int argc, char **argv)
try {
    if (argc < 3)
        throw std::invalid_argument("usage: gateway PORT URL [NAME=VALUE...]");
    std::vector<ackline_property> properties = {{"topic", "events"}, {"fail_fast", "on"}};
    for (int i = 3; i < argc; i++)
        properties.push_back({strsep(&argv[i], "="), argv[i]});
    serve(static_cast<uint16_t>(std::stoi(argv[1])), argv[2], properties);
} catch (const std::exception &error) {
    std::cerr << "gateway: " << error.what() << '\n';
    return 1;
}
