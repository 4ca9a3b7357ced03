#include "collector.h"

#include <ackline/extension.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "otlp.pb-c.h"

static ackline_status out_of_memory(void)
{
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the OTLP exporter's connection");
}

static bool add_traces_path(CURLU *url)
{
    char *base = NULL;
    char *path = NULL;
    if (curl_url_get(url, CURLUPART_PATH, &base, 0) != CURLUE_OK)
        return false;
    int size = asprintf(&path, "%s%sv1/traces", base, base[strlen(base) - 1] == '/' ? "" : "/");
    curl_free(base);
    if (size < 0)
        return false;
    bool added = curl_url_set(url, CURLUPART_PATH, path, 0) == CURLUE_OK;
    free(path);
    return added;
}

static ackline_status set_url(CURL *curl, CURLU *url, const akl_otlp_settings *settings)
{
    const char *endpoint = settings->options.endpoint;
    if (strncasecmp(endpoint, "http://", 7) != 0 && strncasecmp(endpoint, "https://", 8) != 0)
        return ackline_set_error(ACKLINE_INVALID, "%s must start with http:// or https://",
                                 settings->endpoint_source);
    CURLUcode code = curl_url_set(url, CURLUPART_URL, endpoint, 0);
    if (code != CURLUE_OK)
        return ackline_set_error(ACKLINE_INVALID, "%s is not a URL: %s", settings->endpoint_source,
                                 curl_url_strerror(code));

    char *whole = NULL;
    bool done = (!settings->endpoint_is_base || add_traces_path(url)) &&
                curl_url_get(url, CURLUPART_URL, &whole, 0) == CURLUE_OK &&
                curl_easy_setopt(curl, CURLOPT_URL, whole) == CURLE_OK;
    curl_free(whole);
    return done ? ACKLINE_OK : out_of_memory();
}

static bool add_header_line(akl_otlp_collector *collector, const char *line)
{
    struct curl_slist *longer = curl_slist_append(collector->headers, line);
    if (longer)
        collector->headers = longer;
    return longer != NULL;
}

static bool is_header(const char *name, const char *value)
{
    static const char token[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "!#$%&'*+-.^_`|~";
    return !name[strspn(name, token)] && !strpbrk(value, "\r\n");
}

static ackline_status set_headers(akl_otlp_collector *collector, const akl_otlp_settings *settings)
{
    /* An empty Expect saves the round trip that curl would spend before a large body. */
    if (!add_header_line(collector, "Content-Type: application/x-protobuf") ||
        !add_header_line(collector, "Expect:"))
        return out_of_memory();

    for (size_t i = 0; i < settings->headers.count; i++) {
        const char *name = settings->headers.items[i].name;
        const char *value = settings->headers.items[i].value;
        if (!is_header(name, value))
            return ackline_set_error(ACKLINE_INVALID, "%s: entry %zu is not a valid HTTP header",
                                     settings->headers_source, i + 1);

        /* To curl, "name:" removes a header and "name;" sends it empty. */
        char *line = NULL;
        if (asprintf(&line, "%s%s%s", name, *value ? ": " : ";", value) < 0)
            return out_of_memory();
        bool added = add_header_line(collector, line);
        free(line);
        if (!added)
            return out_of_memory();
    }
    curl_easy_setopt(collector->curl, CURLOPT_HTTPHEADER, collector->headers);
    return ACKLINE_OK;
}

static ackline_status set_tls_files(CURL *curl, const ackline_otlp_options *options)
{
    const struct {
        CURLoption option;
        const char *what, *path;
    } files[] = {
        {CURLOPT_CAINFO, "CA file", options->tls_ca_file},
        {CURLOPT_SSLCERT, "client certificate", options->tls_cert_file},
        {CURLOPT_SSLKEY, "client key", options->tls_key_file},
    };
    for (size_t i = 0; i < sizeof files / sizeof files[0]; i++) {
        if (!files[i].path)
            continue;
        if (eaccess(files[i].path, R_OK) != 0)
            return ackline_set_error(ACKLINE_INVALID, "the OTLP %s %s: %s", files[i].what,
                                     files[i].path, strerror(errno));
        if (curl_easy_setopt(curl, files[i].option, files[i].path) != CURLE_OK)
            return out_of_memory();
    }
    /* Otherwise the system's folder of authorities would be trusted beside the file. */
    if (options->tls_ca_file)
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return ACKLINE_OK;
}

static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)user;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static size_t keep_response(char *data, size_t one, size_t size, void *user)
{
    (void)one;
    akl_otlp_collector *collector = user;
    size_t kept = MIN(size, sizeof collector->response - collector->response_size);
    memcpy(collector->response + collector->response_size, data, kept);
    collector->response_size += kept;
    return size;
}

ackline_status akl_otlp_collector_open(akl_otlp_collector *collector,
                                       const akl_otlp_settings *settings)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return out_of_memory();
    CURL *curl = collector->curl = curl_easy_init();
    if (!curl) {
        curl_global_cleanup();
        return out_of_memory();
    }

    char agent[64];
    snprintf(agent, sizeof agent, "ackline-otlp/%s", ackline_version());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, collector->error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_response);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, collector);

    CURLU *url = curl_url();
    ackline_status status = url ? set_url(curl, url, settings) : out_of_memory();
    curl_url_cleanup(url);
    if (status == ACKLINE_OK)
        status = set_headers(collector, settings);
    return status == ACKLINE_OK ? set_tls_files(curl, &settings->options) : status;
}

void akl_otlp_collector_close(akl_otlp_collector *collector)
{
    if (!collector->curl)
        return;
    curl_easy_cleanup(collector->curl);
    curl_slist_free_all(collector->headers);
    curl_global_cleanup();
    collector->curl = NULL;
}

static void read_partial_success(const akl_otlp_collector *collector, akl_otlp_answer *answer)
{
    AklOtlp__Response *response =
        akl_otlp__response__unpack(NULL, collector->response_size, collector->response);
    if (!response)
        return;
    const AklOtlp__PartialSuccess *partial = response->partial_success;
    if (partial) {
        answer->rejected_spans = (uint64_t)MAX(partial->rejected_spans, 0);
        bool explained = partial->message && *partial->message;
        if (explained || answer->rejected_spans)
            snprintf(answer->problem, sizeof answer->problem, "the collector says: %s",
                     explained ? partial->message : "rejected");
    }
    akl_otlp__response__free_unpacked(response, NULL);
}

static void read_status(const akl_otlp_collector *collector, akl_otlp_answer *answer)
{
    long status = 0;
    curl_easy_getinfo(collector->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) {
        answer->accepted = true;
        read_partial_success(collector, answer);
        return;
    }

    curl_off_t seconds = 0;
    curl_easy_getinfo(collector->curl, CURLINFO_RETRY_AFTER, &seconds);
    answer->retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), INT32_MAX) * AKL_NS_PER_SECOND;
    answer->retriable = status == 429 || status == 502 || status == 503 || status == 504;
    snprintf(answer->problem, sizeof answer->problem, "the collector answered HTTP %ld", status);
}

akl_otlp_answer akl_otlp_collector_post(akl_otlp_collector *collector, ackline_bytes body,
                                        uint64_t timeout_ns)
{
    CURL *curl = collector->curl;
    collector->response_size = 0;
    collector->error[0] = '\0';
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)body.size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                     (long)MIN(timeout_ns / AKL_NS_PER_MS + 1, INT32_MAX));

    akl_otlp_answer answer = {0};
    CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK) {
        read_status(collector, &answer);
        return answer;
    }
    answer.retriable = code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CERTPROBLEM &&
                       code != CURLE_SSL_CACERT_BADFILE;
    snprintf(answer.problem, sizeof answer.problem, "%s",
             collector->error[0] ? collector->error : curl_easy_strerror(code));
    return answer;
}
