#include "bench/tracing/collector.h"

#include "bench/harness/harness.h"

#include <microhttpd.h>
#include <netinet/in.h>

static struct MHD_Daemon *server;

static enum MHD_Result accept_spans(void *user, struct MHD_Connection *connection, const char *path,
                                    const char *method, const char *version, const char *upload,
                                    size_t *upload_size, void **request_state)
{
    (void)user, (void)path, (void)method, (void)version, (void)upload;
    if (!*request_state || *upload_size) {
        *request_state = connection;
        *upload_size = 0;
        return MHD_YES;
    }
    struct MHD_Response *empty = MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, empty);
    MHD_destroy_response(empty);
    return result;
}

const char *collector_start(void)
{
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server = MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, accept_spans, NULL,
                              MHD_OPTION_SOCK_ADDR, &loopback, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
                              (size_t)1 << 17, MHD_OPTION_END);
    bench_require(server != NULL, "start the collector");
    return bench_text("http://127.0.0.1:%u/v1/traces",
                      MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
}

void collector_stop(void)
{
    MHD_stop_daemon(server);
}
