/*
 * The relay's INI file. inih gets its lines from our reader, for the same encodings as any input
 * and for line numbers. Sections are noted on the way in: inih cuts their names at 49 bytes, and
 * says nothing of an empty one.
 */
#include "command/command.h"
#include "command/console.h"
#include "command/line_reader.h"
#include "command/relay_plan.h"
#include "engine/url/resolve.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define MAX_LINE_BYTES 8192
#define DESTINATION_PREFIX "destination "

typedef struct config {
    akl_relay_plan *plan;
    akl_line_reader *reader;
    enum {
        NOWHERE,
        IN_OUTBOX,
        IN_DESTINATION
    } section;
    uint64_t lines_given;
    ackline_status status;
} config;

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static char *strip(char *text)
{
    size_t size = strlen(text);
    while (size > 0 && strchr(" \t", text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, " \t");
}

static ackline_status enter_section(config *self, char *heading)
{
    char *end = strrchr(heading, ']');
    if (!end)
        return ackline_set_error(ACKLINE_INVALID, "']' expected");
    *end = '\0';
    const char *name = strip(heading + 1);
    const char *id = after_prefix(name, DESTINATION_PREFIX);
    self->section = id ? IN_DESTINATION : IN_OUTBOX;
    if (id)
        return akl_plan_add_route(self->plan, id + strspn(id, " \t"));
    if (strcmp(name, "outbox") != 0)
        return ackline_set_error(ACKLINE_INVALID, "a section is [outbox] or [destination ID]");
    return ACKLINE_OK;
}

/* One line for each parse, so that inih's errors fall on the line just read. */
static char *give_line(char *out, int capacity, void *user)
{
    config *self = user;
    if (self->lines_given++ > 0)
        return NULL;
    ackline_bytes line = {0};
    akl_read result;
    while ((result = akl_line_reader_next(self->reader, &line)) == AKL_READ_STARVED)
        akl_line_reader_fill(self->reader);

    if (result != AKL_READ_OK)
        self->status = result == AKL_READ_END ? ACKLINE_CLOSED : ACKLINE_INVALID;
    else if (line.size >= (size_t)capacity)
        self->status = ackline_set_error(ACKLINE_TOO_LARGE, "the line is too long");
    else if (memchr(line.data, '\0', line.size))
        self->status = ackline_set_error(ACKLINE_INVALID, "the line has a NUL byte");
    if (self->status != ACKLINE_OK)
        return NULL;

    *(char *)mempcpy(out, line.data, line.size) = '\0';
    char *text = strip(out);
    if (*text != '[')
        return out;
    self->status = enter_section(self, text);
    return NULL;
}

static ackline_status apply(config *self, const char *name, const char *value)
{
    if (self->section == NOWHERE)
        return ackline_set_error(ACKLINE_INVALID, "[outbox] or [destination ID] must come first");
    akl_resolved plain = {0};
    ackline_status status = akl_resolved_add(&plain, (ackline_property){name, value});
    if (status == ACKLINE_OK)
        status = self->section == IN_OUTBOX
                     ? akl_plan_set_outbox(self->plan, plain.items->name, plain.items->value)
                     : akl_plan_set_route(self->plan, plain.items->name, plain.items->value);
    akl_resolved_release(&plain);
    return status;
}

static int take_setting(void *user, const char *section, const char *name, const char *value)
{
    (void)section;
    config *self = user;
    self->status = apply(self, name, value);
    return 1;
}

static bool parse(config *self, const char *path)
{
#ifdef AKL_HAVE_INI_MAX_LINE
    ini_max_line = MAX_LINE_BYTES + 1; /* 200 by default, which a list of brokers outgrows */
#endif
    while (self->status == ACKLINE_OK) {
        self->lines_given = 0;
        if (ini_parse_stream(give_line, self, take_setting, self) != 0)
            self->status = ackline_set_error(ACKLINE_INVALID, "name = value expected");
    }
    if (self->status != ACKLINE_CLOSED)
        akl_say("%s:%" PRIu64 ": %s", path, akl_line_reader_number(self->reader),
                ackline_last_error());
    return self->status == ACKLINE_CLOSED;
}

/* No default here: a forgotten line must not send a backlog to memory://. */
static bool is_complete(const akl_relay_plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->route_count; i++) {
        if (!plan->routes[i].target.url) {
            akl_say("%s: [destination %s] has no url", path, plan->routes[i].destination.id);
            return false;
        }
    }
    if (plan->route_count == 0)
        akl_say("%s: there is no [destination ID] section", path);
    return plan->route_count > 0;
}

int akl_plan_read_file(akl_relay_plan *plan, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return akl_exit_status(
            ackline_set_error(akl_status_of_errno(errno), "%s: %s", path, strerror(errno)));
    }
    config self = {.plan = plan, .reader = akl_line_reader_create(fd, MAX_LINE_BYTES)};
    bool is_valid = parse(&self, path) && is_complete(plan, path);
    akl_line_reader_destroy(self.reader);
    close(fd);
    return is_valid ? AKL_EXIT_OK : AKL_EXIT_USAGE;
}
