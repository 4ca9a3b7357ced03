/*
 * What an outbox uses and does not own: its engine, its store and its producers. Destroying one of
 * them first logs an error and does nothing, where it would otherwise pull memory from under the
 * outbox's threads. A store does not name its engine, so the list is the process's.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_BORROWING_H
#define ACKLINE_ENGINE_DISPATCH_BORROWING_H

#include <ackline/engine.h>

/* Embedded in an outbox. */
typedef struct akl_borrower {
    struct akl_borrower *next;
    ackline_engine *engine;
    bool (*borrows)(struct akl_borrower *borrower, const void *part); /* besides the engine */
} akl_borrower;

/* False if there is no memory. */
bool akl_borrowing_begin(akl_borrower *borrower);
void akl_borrowing_end(akl_borrower *borrower);

/* True, with an error logged, if an outbox uses `part`: an engine, a store or a producer. */
bool akl_refuse_borrowed(const void *part, const char *call);

#endif
