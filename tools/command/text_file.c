#include "command/text_file.h"

#include "command/command.h"
#include "command/console.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ackline_status take_lines(const akl_text_file *file, akl_line_reader *reader)
{
    ackline_status status = ACKLINE_OK;
    for (akl_read result = AKL_READ_OK; result != AKL_READ_END && status == ACKLINE_OK;) {
        ackline_bytes line = {0};
        result = file->is_raw ? akl_line_reader_whole(reader, &line)
                              : akl_line_reader_next(reader, &line);
        if (result == AKL_READ_OK)
            status = file->take_line(line, file->user);
        else if (result == AKL_READ_BAD)
            status = ACKLINE_INVALID;
        else if (result == AKL_READ_STARVED)
            akl_line_reader_fill(reader);
    }
    return status;
}

ackline_status akl_text_file_read(const akl_text_file *file)
{
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ackline_set_error(akl_status_of_errno(errno), "%s: %s", file->path, strerror(errno));
    akl_line_reader *reader = akl_line_reader_create(fd, file->max_line_bytes);
    const ackline_status status = take_lines(file, reader);
    if (status != ACKLINE_OK) {
        char *cause = akl_must(strdup(ackline_last_error()));
        ackline_set_error(status, "%s:%" PRIu64 ": %s", file->path, akl_line_reader_number(reader),
                          cause);
        free(cause);
    }
    akl_line_reader_destroy(reader);
    close(fd);
    return status;
}
