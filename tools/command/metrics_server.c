#include "command/metrics_server.h"

#include "command/command.h"
#include "command/console.h"
#include "engine/base/clock.h"
#include "engine/url/number.h"

#include <ackline/extension.h>
#include <ackline/metrics.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Well inside Prometheus's default scrape timeout of 10 s. */
#define STORE_WAIT_NS (2000 * AKL_NS_PER_MS)
#define MAX_CONNECTIONS 32u
#define IDLE_SECONDS 10u

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               ackline_bytes body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return respond(connection, status, "text/plain", ackline_text(why));
}

static ackline_status send_metrics(ackline_bytes text, void *connection)
{
    return respond(connection, MHD_HTTP_OK, ACKLINE_METRICS_CONTENT_TYPE, text) == MHD_YES
               ? ACKLINE_OK
               : ACKLINE_NO_MEMORY;
}

static enum MHD_Result serve(void *engine, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **request_state)
{
    (void)version;
    (void)upload;
    (void)upload_size;
    (void)request_state;

    if (strcmp(path, "/metrics") != 0)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (ackline_metrics_render(engine, STORE_WAIT_NS, send_metrics, connection) != ACKLINE_OK)
        return refuse(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "Out of memory.\n");
    return MHD_YES;
}

static ackline_status lookup_status(int error)
{
    if (error == EAI_AGAIN)
        return ACKLINE_TIMEOUT;
    return error == EAI_MEMORY || error == EAI_SYSTEM ? ACKLINE_NO_MEMORY : ACKLINE_INVALID;
}

/* `address` is cut up. The host is required, so that no slip opens the port to the network. */
static ackline_status resolve(char *address, struct addrinfo **out)
{
    char *host = address;
    char *colon = strrchr(address, ':');
    if (!colon || colon == address || strchr(address, '/'))
        return ackline_set_error(ACKLINE_INVALID,
                                 "--metrics takes HOST:PORT, such as 127.0.0.1:9464 or [::1]:9464");
    *colon = '\0';
    if (*host == '[' && colon[-1] == ']') {
        host++;
        colon[-1] = '\0';
    }

    uint64_t port;
    ackline_status status = akl_parse_whole("the port of --metrics", colon + 1, 0, 65535, &port);
    if (status != ACKLINE_OK)
        return status;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int error = getaddrinfo(host, colon + 1, &hints, out);
    if (error)
        return ackline_set_error(lookup_status(error), "--metrics: %s: %s", host,
                                 gai_strerror(error));
    return ACKLINE_OK;
}

/* The library can do this too, but does not say why it failed. */
static ackline_status listen_at(const struct addrinfo *place, const char *address, int *out)
{
    const int on = 1;
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
        *out = fd;
        return ACKLINE_OK;
    }
    const ackline_status status = akl_status_of_errno(errno);
    ackline_set_error(status, "--metrics: cannot listen on %s: %s", address, strerror(errno));
    if (fd >= 0)
        close(fd);
    return status;
}

static void announce(int fd, const char *address)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV) ==
            0)
        akl_say("metrics at http://%.*s:%s/metrics", (int)(strrchr(address, ':') - address),
                address, port);
}

ackline_status akl_metrics_server_start(ackline_engine *engine, const char *address,
                                        akl_metrics_server **out)
{
    *out = NULL;
    if (!address)
        return ACKLINE_OK;

    char *copy = akl_must(strdup(address));
    struct addrinfo *place = NULL;
    int fd = -1;
    ackline_status status = resolve(copy, &place);
    free(copy);
    if (place) {
        status = listen_at(place, address, &fd);
        freeaddrinfo(place);
    }
    if (fd < 0)
        return status;

    /* A thread for each connection, since a scrape may wait for the store. */
    *out = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        serve, engine, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!*out)
        return ackline_set_error(ACKLINE_NO_MEMORY, "--metrics: cannot start the server");
    announce(fd, address);
    return ACKLINE_OK;
}

void akl_metrics_server_stop(akl_metrics_server *server)
{
    if (server)
        MHD_stop_daemon(server);
}
