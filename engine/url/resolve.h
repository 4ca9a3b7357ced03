/* Turning the properties that a user gave into plain values: env.NAME and file.NAME are read. */
#ifndef ACKLINE_ENGINE_URL_RESOLVE_H
#define ACKLINE_ENGINE_URL_RESOLVE_H

#include <ackline/url.h>

#define AKL_ENV_PREFIX "env."
#define AKL_FILE_PREFIX "file."

/** Owns its strings. Zero is empty; otherwise a NULL name follows the last item. */
typedef struct akl_resolved {
    ackline_property *items;
    size_t count;
} akl_resolved;

/** Append a plain copy of `given`, which resolves to itself. On failure nothing is appended. */
ackline_status akl_resolved_add(akl_resolved *list, ackline_property given);

/** The same for each of `given`. Release the list after a failure too. */
ackline_status akl_resolve(akl_resolved *list, const ackline_property *given, size_t count);

/**
 * The same, after the secrets that the environment holds for the scheme of `url`, such as
 * ACKLINE_KAFKA_SASL_PASSWORD. Only for the command and nginx: in a host with several tenants, one
 * variable would replace every login.
 */
ackline_status akl_resolve_with_secrets(akl_resolved *list, const char *url,
                                        const ackline_property *given, size_t count);

/** Wipes the values, and leaves the list empty. */
void akl_resolved_release(akl_resolved *list);

#endif
