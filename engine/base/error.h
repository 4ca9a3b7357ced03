/* Error texts, and the checks that every public call makes of its arguments. */
#ifndef ACKLINE_ENGINE_BASE_ERROR_H
#define ACKLINE_ENGINE_BASE_ERROR_H

#include <ackline/extension.h>

#include "engine/base/structs.h"

/* Room for 255 bytes, all escaped. */
#define AKL_ESCAPED_NAME_SIZE (4 * 255 + 1)

/* Writes `text` as a C string, control bytes as \xNN, cut to fit. Returns `out`. */
const char *akl_escape(char *out, size_t size, ackline_bytes text);

/* The size of `text` cut to at most `limit` bytes, without splitting a UTF-8 character. */
size_t akl_cut_text(const char *text, size_t limit);

#endif
