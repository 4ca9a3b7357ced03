#include "proxy.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <tests/support/support.h>
#include <unistd.h>

#define MAX_SOCKETS 64

/* Clients have even indexes, and each is followed by its connection to the server. */
static struct pollfd sockets[MAX_SOCKETS];
static size_t socket_count;
static int listener;
static pthread_t thread;
static _Atomic int64_t allowed_bytes = INT64_MAX;
static atomic_bool is_holding, is_stopping;

static void accept_client(void)
{
    const char *port = getenv("PGPORT");
    REQUIRE(port && socket_count < MAX_SOCKETS);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(server >= 0 && connect(server, (struct sockaddr *)&address, sizeof address) == 0);
    sockets[socket_count++] = (struct pollfd){.fd = accept(listener, NULL, NULL), .events = POLLIN};
    sockets[socket_count++] = (struct pollfd){.fd = server, .events = POLLIN};
}

static void disconnect(size_t index)
{
    if (sockets[index].fd >= 0)
        close(sockets[index].fd);
    sockets[index] = (struct pollfd){.fd = -1};
}

static void forward(size_t from)
{
    char buffer[65536];
    bool is_client = from % 2 == 0;
    int64_t limit = is_client ? allowed_bytes : INT64_MAX;
    if (limit <= 0) {
        is_holding = true;
        poll(NULL, 0, 1);
        return;
    }
    ssize_t size = read(sockets[from].fd, buffer,
                        limit < (int64_t)sizeof buffer ? (size_t)limit : sizeof buffer);
    if (size > 0 && is_client)
        allowed_bytes -= size;
    if (size <= 0 || send(sockets[from ^ 1].fd, buffer, (size_t)size, MSG_NOSIGNAL) != size) {
        disconnect(from);
        disconnect(from ^ 1);
    }
}

static void *run(void *unused)
{
    while (!is_stopping) {
        if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) > 0)
            accept_client();
        poll(sockets, socket_count, 1);
        for (size_t i = 0; i < socket_count; i++)
            if (sockets[i].revents)
                forward(i);
    }
    return unused;
}

uint16_t proxy_start(void)
{
    uint16_t port;
    listener = bind_loopback(&port);
    REQUIRE(listen(listener, 8) == 0);
    thread = thread_start(run, NULL);
    return port;
}

void proxy_stop(void)
{
    is_stopping = true;
    thread_join(thread);
    close(listener);
    for (size_t i = 0; i < socket_count; i++)
        disconnect(i);
}

void proxy_allow(int64_t bytes)
{
    allowed_bytes = bytes;
    is_holding = false;
}

bool proxy_is_holding(void)
{
    return is_holding;
}
