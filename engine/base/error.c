#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
