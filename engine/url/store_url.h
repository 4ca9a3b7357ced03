/* Opening an outbox's store from a URL. */
#ifndef ACKLINE_ENGINE_URL_STORE_URL_H
#define ACKLINE_ENGINE_URL_STORE_URL_H

#include <ackline/outbox.h>

typedef enum akl_store_mode {
    AKL_STORE_EXISTING, /* creates nothing */
    AKL_STORE_CREATE,   /* creates what is missing, but refuses a SQLite file of other tables */
    AKL_STORE_JOIN,     /* adds the tables to such a file too */
} akl_store_mode;

/** What can be told of a URL without touching the database: its scheme, and that it is built. */
ackline_status akl_store_check_url(const char *url);

/**
 * Open `sqlite:PATH` or `postgresql://...`, for ackline_store_destroy. Waits for the database.
 *
 * Errors: `*out` is NULL, and ackline_last_error names the cause without any password. It is
 *         ACKLINE_INVALID if the URL is at fault, and ACKLINE_STORE if the database is.
 */
ackline_status akl_store_open(ackline_engine *engine, const char *url, akl_store_mode mode,
                              ackline_store **out);

#endif
