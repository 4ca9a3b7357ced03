#include "scripted.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

static int listener;
static amqp_connection_state_t peer;

uint16_t script_listen(void)
{
    uint16_t port;
    listener = bind_loopback(&port);
    REQUIRE(listen(listener, 16) == 0);
    return port;
}

static amqp_frame_t next_frame(void)
{
    amqp_frame_t frame;
    struct timeval guard = {.tv_sec = GUARD_NS / SECOND_NS};
    REQUIRE(amqp_simple_wait_frame_noblock(peer, &frame, &guard) == AMQP_STATUS_OK);
    return frame;
}

int script_accept(void)
{
    script_hang_up();
    struct pollfd waiting = {.fd = listener, .events = POLLIN};
    REQUIRE(poll(&waiting, 1, GUARD_NS / MILLISECOND_NS) == 1);
    const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    REQUIRE(fd >= 0);
    /* So that an answer has arrived once it is said. */
    REQUIRE(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    peer = amqp_new_connection();
    amqp_tcp_socket_set_sockfd(amqp_tcp_socket_new(peer), fd);
    REQUIRE(next_frame().frame_type == 'A'); /* the protocol header */
    return fd;
}

void *script_expect(amqp_method_number_t id)
{
    amqp_frame_t frame;
    do
        frame = next_frame();
    while (frame.frame_type != AMQP_FRAME_METHOD);
    cr_assert_eq(frame.payload.method.id, id, "got %s", amqp_method_name(frame.payload.method.id));
    return frame.payload.method.decoded;
}

void script_expect_publishes(uint32_t count)
{
    while (count--)
        script_expect(AMQP_BASIC_PUBLISH_METHOD);
}

void script_say(amqp_method_number_t id, void *fields)
{
    const amqp_channel_t channel = id >> 16 == AMQP_CONNECTION_CLASS ? 0 : 1;
    REQUIRE(amqp_send_method(peer, channel, id, fields) == AMQP_STATUS_OK);
}

void script_open_channel(void)
{
    script_expect(AMQP_CHANNEL_OPEN_METHOD);
    script_say(AMQP_CHANNEL_OPEN_OK_METHOD, &(amqp_channel_open_ok_t){0});
    script_expect(AMQP_CONFIRM_SELECT_METHOD);
    script_say(AMQP_CONFIRM_SELECT_OK_METHOD, &(amqp_confirm_select_ok_t){0});
}

static const amqp_connection_start_ok_t *greet(void)
{
    script_say(
        AMQP_CONNECTION_START_METHOD,
        &(amqp_connection_start_t){.version_minor = 9, .mechanisms = amqp_cstring_bytes("PLAIN")});
    return script_expect(AMQP_CONNECTION_START_OK_METHOD);
}

void script_log_in_at_once(int fd)
{
    /* Each is a frame's type, channel and size; a class and method; zeroed fields; and the end. */
    static const char answers[] = "\1\0\0\0\0\0\x0C\0\x0A\0\x1E\0\0\0\0\0\0\0\0\xCE" /* tune */
                                  "\1\0\0\0\0\0\x05\0\x0A\0\x29\0\xCE"               /* open-ok */
                                  "\1\0\1\0\0\0\x08\0\x14\0\x0B\0\0\0\0\xCE"         /* channel */
                                  "\1\0\1\0\0\0\x04\0\x55\0\x0B\xCE";                /* select-ok */
    greet();
    REQUIRE(send(fd, answers, sizeof answers - 1, MSG_NOSIGNAL) == sizeof answers - 1);
}

void script_log_in(const char *vhost, const char *login, uint32_t frame_max)
{
    const amqp_connection_start_ok_t *hello = greet();
    REQUIRE(hello->response.len == strlen(login));
    for (size_t i = 0; login[i]; i++)
        REQUIRE(((char *)hello->response.bytes)[i] == (login[i] == '|' ? '\0' : login[i]));

    script_say(AMQP_CONNECTION_TUNE_METHOD, &(amqp_connection_tune_t){.frame_max = frame_max});
    script_expect(AMQP_CONNECTION_TUNE_OK_METHOD);
    REQUIRE(amqp_tune_connection(peer, 1, (int)frame_max, 0) == AMQP_STATUS_OK);
    const amqp_connection_open_t *open = script_expect(AMQP_CONNECTION_OPEN_METHOD);
    REQUIRE(bytes_are((ackline_bytes){open->virtual_host.bytes, open->virtual_host.len}, vhost));
    script_say(AMQP_CONNECTION_OPEN_OK_METHOD, &(amqp_connection_open_ok_t){0});
    script_open_channel();
}

void script_ack(uint64_t tag, bool multiple)
{
    script_say(AMQP_BASIC_ACK_METHOD, &(amqp_basic_ack_t){tag, multiple});
}

void script_nack(uint64_t tag, bool multiple)
{
    script_say(AMQP_BASIC_NACK_METHOD, &(amqp_basic_nack_t){tag, multiple, false});
}

void script_return(const char *key, const char *id, const char *body)
{
    script_say(AMQP_BASIC_RETURN_METHOD,
               &(amqp_basic_return_t){.reply_code = AMQP_NO_ROUTE,
                                      .reply_text = amqp_cstring_bytes("NO_ROUTE"),
                                      .routing_key = amqp_cstring_bytes(key)});
    amqp_basic_properties_t properties = {._flags = *id ? AMQP_BASIC_MESSAGE_ID_FLAG : 0,
                                          .message_id = amqp_cstring_bytes(id)};
    amqp_frame_t frame = {.frame_type = AMQP_FRAME_HEADER,
                          .channel = 1,
                          .payload.properties = {AMQP_BASIC_CLASS, strlen(body), &properties}};
    REQUIRE(amqp_send_frame(peer, &frame) == AMQP_STATUS_OK);
    for (; *body; body++) {
        frame.frame_type = AMQP_FRAME_BODY;
        frame.payload.body_fragment = (amqp_bytes_t){1, (void *)body};
        REQUIRE(amqp_send_frame(peer, &frame) == AMQP_STATUS_OK);
    }
}

void script_hang_up(void)
{
    if (peer)
        amqp_destroy_connection(peer);
    peer = NULL;
}
