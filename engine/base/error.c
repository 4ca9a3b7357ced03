#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Far beyond any real struct, so that an uninitialised size is refused, not followed. */
#define MAX_STRUCT_SIZE 4096

static _Thread_local char last_error[512];

const char *ackline_last_error(void)
{
    return last_error;
}

ackline_status ackline_set_error(ackline_status status, const char *format, ...)
{
    /* Formatted aside, since an argument may be the last error itself. */
    char text[sizeof last_error];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    akl_escape(last_error, sizeof last_error, ackline_text(text));
    return status;
}

const char *akl_escape(char *out, size_t size, ackline_bytes text)
{
    const unsigned char *bytes = text.data;
    size_t used = 0;

    for (size_t i = 0; i < text.size; i++) {
        const bool is_control = bytes[i] < 0x20 || bytes[i] == 0x7F;
        if (used + (is_control ? 4 : 1) >= size)
            break;
        if (is_control)
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", bytes[i]);
        else
            out[used++] = (char)bytes[i];
    }
    out[used] = '\0';
    return out;
}

size_t akl_cut_text(const char *text, size_t limit)
{
    size_t size = strnlen(text, limit);
    for (int i = 0; i < 3 && size && ((unsigned char)text[size] & 0xC0) == 0x80; i++)
        size--;
    return size;
}

ackline_status akl_check_flags(uint32_t flags, uint32_t known, const char *type_name)
{
    if (flags & ~known)
        return ackline_set_error(ACKLINE_INVALID, "%s has unknown flags 0x%x", type_name,
                                 flags & ~known);
    return ACKLINE_OK;
}

static ackline_status read_struct_size(const void *theirs, const char *type_name, size_t *size)
{
    uint32_t stated;
    memcpy(&stated, theirs, sizeof stated);
    *size = stated;
    if (stated < sizeof stated || stated > MAX_STRUCT_SIZE)
        return ackline_set_error(ACKLINE_INVALID, "%s has a struct_size of %u; set it to its size",
                                 type_name, stated);
    return ACKLINE_OK;
}

ackline_status ackline_read_struct(void *ours, size_t our_size, const void *theirs,
                                   const char *type_name)
{
    size_t their_size;

    memset(ours, 0, our_size);
    if (!theirs)
        return ACKLINE_OK;
    if (read_struct_size(theirs, type_name, &their_size) != ACKLINE_OK)
        return ACKLINE_INVALID;
    for (size_t i = our_size; i < their_size; i++)
        if (((const unsigned char *)theirs)[i])
            return ackline_set_error(ACKLINE_INVALID, "%s sets a field that Ackline %s lacks",
                                     type_name, ackline_version());
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    return ACKLINE_OK;
}

ackline_status akl_write_struct(void *theirs, const void *ours, size_t our_size,
                                const char *type_name)
{
    const size_t skipped = sizeof(uint32_t);
    size_t their_size;

    if (!theirs)
        return ackline_set_error(ACKLINE_INVALID, "%s is NULL", type_name);
    if (read_struct_size(theirs, type_name, &their_size) != ACKLINE_OK)
        return ACKLINE_INVALID;
    memset((char *)theirs + skipped, 0, their_size - skipped);
    memcpy((char *)theirs + skipped, (const char *)ours + skipped,
           (their_size < our_size ? their_size : our_size) - skipped);
    return ACKLINE_OK;
}
