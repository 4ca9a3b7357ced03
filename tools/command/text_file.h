/* A named file that is read to its end before the work begins. */
#ifndef AKL_COMMAND_TEXT_FILE_H
#define AKL_COMMAND_TEXT_FILE_H

#include "command/line_reader.h"

typedef struct akl_text_file {
    const char *path;
    size_t max_line_bytes;
    bool is_raw; /* all of its bytes are one line */
    ackline_status (*take_line)(ackline_bytes line, void *user);
    void *user;
} akl_text_file;

/** Stops at the first error, the reader's or `take_line`'s, and puts PATH:LINE before its text. */
ackline_status akl_text_file_read(const akl_text_file *file);

#endif
