/*
 * A message's *attributes*, which lead the netstrings in the column `headers`:
 *
 *     tombstone;partition=3;timestamp_ns=1700000000000000000;amqp;4:name,5:value,
 *
 * A relay that does not know them cannot read such headers, so it holds the row and goes on with
 * the others. It would overlook a new column, and send the row wrongly. `amqp;` is there only for
 * that: it marks a row with amqp.* headers, which such a relay would send as plain ones.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQL_ATTRIBUTES_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQL_ATTRIBUTES_H

#include <ackline/store.h>

#define AKL_SQL_ATTRIBUTES_SIZE 88 /* the longest text, and a NUL */

/** Returns the length of the text, which is empty for most rows. */
size_t akl_sql_write_attributes(const ackline_row *row, char out[AKL_SQL_ATTRIBUTES_SIZE]);

/** Moves them from the row's headers to its fields. Malformed ones stay, and so hold the row. */
void akl_sql_take_attributes(ackline_row *row);

#endif
