#include "command/properties_file.h"

#include "command/command.h"
#include "command/console.h"
#include "command/line_reader.h"
#include "command/text.h"
#include "engine/url/resolve.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINE_BYTES ((size_t)64 * 1024)

static bool names_brokers(const char *name)
{
    return strcmp(name, "bootstrap.servers") == 0 || strcmp(name, "metadata.broker.list") == 0;
}

static ackline_status take_line(char *line, akl_target *target, char **brokers)
{
    if (*akl_strip(line) == '#')
        return ACKLINE_OK;
    ackline_property property;
    ackline_status status = akl_property_split(line, &property);
    if (status != ACKLINE_OK)
        return status;
    property = (ackline_property){akl_strip(line), akl_strip(line + (property.value - line))};

    akl_resolved plain = {0};
    status = akl_resolved_add(&plain, property);
    if (status == ACKLINE_OK && names_brokers(plain.items->name)) {
        free(*brokers);
        *brokers = akl_must(strdup(plain.items->value));
    } else if (status == ACKLINE_OK) {
        akl_target_set(target, plain.items->name, plain.items->value);
    }
    akl_resolved_release(&plain);
    return status;
}

static ackline_status take_lines(akl_line_reader *reader, akl_target *target, char **brokers)
{
    ackline_status status = ACKLINE_OK;
    ackline_bytes line = {0};
    for (akl_read result;
         status == ACKLINE_OK && (result = akl_line_reader_next(reader, &line)) != AKL_READ_END;) {
        if (result == AKL_READ_BAD)
            return ACKLINE_INVALID;
        if (result == AKL_READ_STARVED) {
            akl_line_reader_fill(reader);
            continue;
        }
        if (memchr(line.data, '\0', line.size))
            return ackline_set_error(ACKLINE_INVALID, "the line has a NUL byte");
        char *copy = akl_must(strndup(line.data, line.size));
        status = take_line(copy, target, brokers);
        free(copy);
    }
    return status;
}

ackline_status akl_properties_file_read(const char *path, akl_target *target, char **brokers)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ackline_set_error(akl_status_of_errno(errno), "%s: %s", path, strerror(errno));
    akl_line_reader *reader = akl_line_reader_create(fd, MAX_LINE_BYTES);
    const ackline_status status = take_lines(reader, target, brokers);
    if (status != ACKLINE_OK) {
        char *cause = akl_must(strdup(ackline_last_error()));
        ackline_set_error(status, "%s:%" PRIu64 ": %s", path, akl_line_reader_number(reader),
                          cause);
        free(cause);
    }
    akl_line_reader_destroy(reader);
    close(fd);
    return status;
}
