/*
 * A transport that owns a socket, built from the public headers alone. Its broker is a thread that
 * collects requests and answers each group backwards.
 */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"
#include "process.h"

CORE_SUITE(socket_transport);

enum {
    GROUP = 50
};

typedef struct packet {
    ackline_delivery delivery;
    uint64_t token;
    uint64_t refused; /* in answers */
} packet;

typedef struct connection {
    int fd;
    bool blocked;
    latch sent, times_blocked;
} connection;

static ackline_offer write_request(ackline_producer *self, const ackline_message *message,
                                   ackline_delivery delivery, void *state)
{
    connection *link = state;
    const packet request = {delivery, message->token, false};
    if (send(link->fd, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL) > 0) {
        latch_arrive(&link->sent);
        return ACKLINE_OFFER_TAKEN;
    }
    if (errno == EAGAIN) {
        link->blocked = true;
        latch_arrive(&link->times_blocked);
        return ACKLINE_OFFER_BUSY;
    }
    const ackline_settlement failure =
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_DISCONNECTED,
                           .transport_code = errno);
    REQUIRE_EQ(ackline_transport_settle(self, delivery, &failure), ACKLINE_OK);
    return ACKLINE_OFFER_TAKEN;
}

static void read_answers(ackline_producer *self, ackline_watch *watch, void *state)
{
    connection *link = state;
    packet answer;
    ssize_t size;
    while ((size = recv(link->fd, &answer, sizeof answer, MSG_DONTWAIT)) > 0) {
        const ackline_settlement settlement =
            ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_OFFSET,
                               .outcome = answer.refused ? ACKLINE_FAILED : ACKLINE_ACKED,
                               .offset = (int64_t)answer.token);
        REQUIRE_EQ(ackline_transport_settle(self, answer.delivery, &settlement), ACKLINE_OK);
    }
    if (size == 0)
        return;
    watch->fd = link->fd;
    watch->events = POLLIN | (link->blocked ? POLLOUT : 0);
    link->blocked = false;
}

static void hang_up(ackline_producer *self, void *state)
{
    (void)self;
    close(((connection *)state)->fd);
}

static connection client;
static int broker_fd;

static void open_connection(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) == 0);
    client.fd = ends[0];
    broker_fd = ends[1];
    const ackline_transport transport = ACKLINE_TRANSPORT(.system = "socket", .send = write_request,
                                                          .poll = read_answers, .stop = hang_up);
    open_transport(&transport, &client);
}

/* Refuses every seventh, and ends when the client hangs up. */
static void *serve(void *unused)
{
    packet group[GROUP];
    for (uint64_t next = 0;;) {
        for (int i = 0; i < GROUP; i++) {
            if (recv(broker_fd, &group[i], sizeof group[i], 0) <= 0)
                return unused;
            REQUIRE_EQ(group[i].token, next++);
            group[i].refused = group[i].token % 7 == 0;
        }
        for (int i = GROUP - 1; i >= 0; i--)
            REQUIRE(send(broker_fd, &group[i], sizeof group[i], MSG_NOSIGNAL) > 0);
    }
}

static void expect_answers_matched_to_their_messages(uint32_t count)
{
    require_each_confirmed_once(count);
    for (uint32_t i = 0; i < count; i++) {
        const recorded_confirmation *confirmation = confirmation_at(i);
        REQUIRE_EQ(confirmation->offset, confirmation->token);
        REQUIRE_EQ(confirmation->outcome, confirmation->token % 7 ? ACKLINE_ACKED : ACKLINE_FAILED);
    }
}

static void send_through_the_broker(void)
{
    producer_options.ring_bytes = 4096;
    producer_options.max_in_flight = GROUP;
    open_connection();
    pthread_t broker = thread_start(serve, NULL);
    send_run(0, 40 * GROUP);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    thread_join(broker);
    expect_answers_matched_to_their_messages(40 * GROUP);
}

Test(socket_transport, requests_go_in_order_and_answers_out_of_order_find_their_messages)
{
    send_through_the_broker();
}

Test(socket_transport, it_works_in_poll_mode)
{
    use_poll_mode();
    send_through_the_broker();
}

Test(socket_transport, it_works_with_a_pump_that_never_parks)
{
    use_poll_mode();
    engine_options.flags |= ACKLINE_ENGINE_SPIN;
    send_through_the_broker();
}

Test(socket_transport, a_long_idle_spin_does_not_keep_the_pump_from_its_socket)
{
    use_poll_mode();
    engine_options.idle_spin_ns = ACKLINE_FOREVER;
    send_through_the_broker();
}

Test(socket_transport, a_full_socket_parks_the_pump_until_the_broker_reads)
{
    open_connection();
    send_run(0, 4 * GROUP);
    latch_await(&client.times_blocked, 1);
    await_parked("ackline", 3);
    REQUIRE(latch_count(&client.sent) < 4 * GROUP && confirmation_count() == 0);

    pthread_t broker = thread_start(serve, NULL);
    await_confirmations(4 * GROUP);
    destroy_engine();
    thread_join(broker);
    expect_answers_matched_to_their_messages(4 * GROUP);
}

Test(socket_transport, close_gives_up_on_requests_that_the_broker_never_answers)
{
    open_connection();
    pthread_t broker = thread_start(serve, NULL);
    send_run(0, GROUP + 10);
    await_confirmations(GROUP);
    latch_await(&client.sent, GROUP + 10);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    destroy_engine();
    thread_join(broker);
    for (uint32_t token = GROUP; token < GROUP + 10; token++)
        REQUIRE_OUTCOME(token, UNKNOWN, CLOSED);
}

Test(socket_transport, a_broker_that_has_gone_fails_each_message_and_trips_the_topic)
{
    open_connection();
    close(broker_fd);
    send_run(0, 10);
    flush();
    REQUIRE(outcome_count(ACKLINE_FAILED) == 10 && confirmation_of(0)->transport_code == EPIPE);
    REQUIRE_EQ(ackline_breaker_trips(breaker, ackline_text("default")), 10);
}
