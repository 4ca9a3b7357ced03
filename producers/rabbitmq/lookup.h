/* Finding a host's addresses without waiting for the resolver. */
#ifndef AKL_RABBITMQ_LOOKUP_H
#define AKL_RABBITMQ_LOOKUP_H

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct akl_amqp_lookup akl_amqp_lookup;

/** NULL without memory, a descriptor or a thread. */
akl_amqp_lookup *akl_amqp_lookup_begin(const char *host, uint16_t port);

/** Readable once the look-up is over. */
int akl_amqp_lookup_fd(const akl_amqp_lookup *lookup);

/** False until it is over. Then `*addresses` last as long as it does, or are NULL for `*error`. */
bool akl_amqp_lookup_result(akl_amqp_lookup *lookup, const struct addrinfo **addresses,
                            const char **error);

/** Never waits, over or not. NULL is ignored. */
void akl_amqp_lookup_release(akl_amqp_lookup *lookup);

#endif
