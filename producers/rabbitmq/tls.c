#include "tls.h"

#include <ackline/extension.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

/* Also empties the thread's error queue, which the host may use too. */
static const char *take_error(void)
{
    const unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *text = ERR_GET_LIB(error) == ERR_LIB_SYS ? strerror(ERR_GET_REASON(error))
                                                         : ERR_reason_error_string(error);
    return text ? text : "unknown error";
}

static ackline_status unusable(const char *option, const char *path)
{
    return ackline_set_error(ACKLINE_INVALID, "cannot use %s \"%s\": %s", option, path,
                             take_error());
}

static ackline_status load_identity(SSL_CTX *context, const akl_amqp_settings *settings)
{
    if (!settings->tls_cert_file)
        return settings->tls_key_file
                   ? ackline_set_error(ACKLINE_INVALID, "tls_key_file needs tls_cert_file")
                   : ACKLINE_OK;
    if (SSL_CTX_use_certificate_chain_file(context, settings->tls_cert_file) != 1)
        return unusable("tls_cert_file", settings->tls_cert_file);

    /* Given no password at all, OpenSSL would ask for one on the terminal. */
    const char *password = settings->tls_key_password ? settings->tls_key_password : "";
    const char *key_file =
        settings->tls_key_file ? settings->tls_key_file : settings->tls_cert_file;
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)password);
    const bool loaded = SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) == 1 &&
                        SSL_CTX_check_private_key(context) == 1;
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return loaded ? ACKLINE_OK : unusable("tls_key_file, with tls_key_password if any,", key_file);
}

/* `*out` needs freeing even after a failure. */
static ackline_status create_context(const akl_amqp_settings *settings, SSL_CTX **out)
{
    ERR_clear_error();
    SSL_CTX *context = *out = SSL_CTX_new(TLS_client_method());
    if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
                     !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)))
        return ackline_set_error(ACKLINE_NO_MEMORY, "cannot set TLS up: %s", take_error());

    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* AMQP has its own framing, so a cut stream is a plain disconnect. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
    const bool verifies = !(settings->flags & ACKLINE_RABBITMQ_NO_TLS_VERIFY);
    SSL_CTX_set_verify(context, verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);

    if (!settings->tls_ca_file)
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_locations(context, settings->tls_ca_file, NULL) != 1)
        return unusable("tls_ca_file", settings->tls_ca_file);
    return load_identity(context, settings);
}

static uint64_t stamp_file(const char *path, uint64_t seed)
{
    struct stat file;
    if (!path || stat(path, &file) != 0)
        return seed;
    const uint64_t facts[] = {file.st_ino, (uint64_t)file.st_size, (uint64_t)file.st_ctim.tv_sec,
                              (uint64_t)file.st_ctim.tv_nsec};
    return XXH64(facts, sizeof facts, seed);
}

ackline_status akl_amqp_tls_load(akl_amqp_tls *tls, const akl_amqp_settings *settings)
{
    if (!settings->is_tls)
        return ACKLINE_OK;
    uint64_t stamp = stamp_file(settings->tls_ca_file, 0);
    stamp = stamp_file(settings->tls_cert_file, stamp);
    stamp = stamp_file(settings->tls_key_file, stamp);
    if (tls->context && stamp == tls->stamp)
        return ACKLINE_OK;

    tls->stamp = stamp;
    SSL_CTX *context = NULL;
    const ackline_status status = create_context(settings, &context);
    SSL_CTX_free(status == ACKLINE_OK ? tls->context : context);
    if (status == ACKLINE_OK)
        tls->context = context;
    return status;
}

SSL *akl_amqp_tls_begin(SSL_CTX *context, int fd, const char *host)
{
    SSL *tls = SSL_new(context);
    if (!tls)
        return NULL;
    SSL_set_connect_state(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) == 1;
    if (SSL_set_fd(tls, fd) &&
        (is_address || (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host))))
        return tls;
    SSL_free(tls);
    return NULL;
}

void akl_amqp_tls_explain(const SSL *tls, akl_amqp_error *error)
{
    const long verdict = SSL_get_verify_result(tls);
    if (SSL_get_verify_mode(tls) != SSL_VERIFY_NONE && verdict != X509_V_OK)
        akl_amqp_error_set(error, ACKLINE_CAUSE_DENIED,
                           "the broker's TLS certificate is not trusted: %s",
                           X509_verify_cert_error_string(verdict));
    else
        akl_amqp_error_set(error, ACKLINE_CAUSE_DENIED, "TLS failed: %s", take_error());
}
