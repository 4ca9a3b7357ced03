/* The relay's INI file. */
#include "command/command.h"
#include "command/console.h"
#include "command/relay_plan.h"
#include "command/text.h"
#include "engine/url/resolve.h"

#include <ackline/extension.h>
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_LINE_BYTES 8192
#define MAX_SECTION_BYTES 48 /* inih silently cuts a name at one more */
#define DESTINATION "destination"

typedef struct config {
    akl_relay_plan *plan;
    FILE *file;
    int line;
    char section[MAX_SECTION_BYTES + 1];
    bool is_in_outbox;
    ackline_status status;
} config;

/* fgets, but inih would take the rest of a long line for another, and an indented one for more of
 * the last value. */
static char *read_line(char *out, int capacity, void *user)
{
    config *self = user;
    if (self->status != ACKLINE_OK)
        return NULL;
    self->line++;
    if (!fgets(out, capacity, self->file)) {
        if (ferror(self->file))
            self->status = ackline_set_error(ACKLINE_INVALID, "%s", strerror(errno));
        return NULL;
    }
    if (!strchr(out, '\n') && !feof(self->file)) {
        self->status = ackline_set_error(ACKLINE_INVALID, "%s",
                                         strlen(out) + 1 == (size_t)capacity
                                             ? "the line is too large"
                                             : "the line has a NUL byte; save the file as UTF-8");
        return NULL;
    }
    const char *cr = strchr(out, '\r');
    if (cr && cr[strspn(cr, "\r\n")]) {
        self->status = ackline_set_error(ACKLINE_INVALID, "lines must end with LF, not CR alone");
        return NULL;
    }
    const char *text = out + strspn(out, AKL_BLANKS);
    return memmove(out, text, strlen(text) + 1);
}

static ackline_status enter_section(config *self, const char *section)
{
    if (!*section)
        return ackline_set_error(ACKLINE_INVALID, "[outbox] or [destination ID] must come first");
    if (strcmp(section, self->section) == 0)
        return ACKLINE_OK;
    if (strlen(section) > MAX_SECTION_BYTES)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the section's name is longer than %d bytes; shorten it, and put "
                                 "id = ID under it",
                                 MAX_SECTION_BYTES);
    char copy[sizeof self->section];
    snprintf(copy, sizeof copy, "%s", section);
    memcpy(self->section, copy, sizeof copy);

    char *name = akl_strip(copy);
    char *id = name + strcspn(name, AKL_BLANKS);
    self->is_in_outbox = strcasecmp(name, "outbox") == 0;
    if (self->is_in_outbox)
        return ACKLINE_OK;
    if (strncasecmp(name, DESTINATION, strlen(DESTINATION)) == 0 &&
        id == name + strlen(DESTINATION))
        return akl_plan_add_route(self->plan, akl_strip(id));
    return ackline_set_error(ACKLINE_INVALID, "a section is [outbox] or [destination ID], not [%s]",
                             name);
}

static ackline_status unquote(char *value)
{
    const size_t size = strlen(value);
    const bool is_quoted = *value == '"' || *value == '\'';
    const bool is_closed = is_quoted && size >= 2 && value[size - 1] == *value;
    if (!is_closed && (strstr(value, " #") || strstr(value, "\t#")))
        return ackline_set_error(ACKLINE_INVALID,
                                 "a comment after a value starts with ;, not #; if the # is part "
                                 "of the value, put that in quotes");
    if (!is_quoted)
        return ACKLINE_OK;
    if (!is_closed)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the value's quote is not closed; \" ;\" starts a comment even in "
                                 "quotes, so give such a value with env.NAME or file.NAME");
    memmove(value, value + 1, size - 2);
    value[size - 2] = '\0';
    return ACKLINE_OK;
}

static ackline_status apply(config *self, ackline_property setting)
{
    akl_relay_plan *plan = self->plan;
    if (self->is_in_outbox)
        return akl_plan_set_outbox(plan, setting.name, setting.value);
    if (strcmp(setting.name, "id") == 0)
        return akl_plan_rename_route(plan, setting.value);
    /* inih joins two sections of one name, and the first one's broker would get nothing. */
    if (strcmp(setting.name, "url") == 0 && plan->routes[plan->route_count - 1].target.url)
        return ackline_set_error(ACKLINE_INVALID, "[%s] already has a url", self->section);
    return akl_plan_set_route(plan, setting.name, setting.value);
}

static int take_setting(void *user, const char *section, const char *name, const char *value)
{
    config *self = user;
    char *lower_name = akl_must(strdup(name));
    char *bare_value = akl_must(strdup(value));
    for (char *at = lower_name; *at; at++)
        *at = (char)tolower((unsigned char)*at);

    akl_resolved plain = {0};
    ackline_status status = enter_section(self, section);
    if (status == ACKLINE_OK)
        status = unquote(bare_value);
    if (status == ACKLINE_OK)
        status = akl_resolved_add(&plain, (ackline_property){lower_name, bare_value});
    self->status = status == ACKLINE_OK ? apply(self, *plain.items) : status;
    akl_resolved_release(&plain);
    free(lower_name);
    free(bare_value);
    return 1;
}

static bool parse(config *self, const char *path)
{
#ifdef AKL_HAVE_INI_MAX_LINE
    ini_max_line = MAX_LINE_BYTES + sizeof "\r\n"; /* a list of brokers outgrows the usual 200 */
#endif
    const int malformed_line = ini_parse_stream(read_line, self, take_setting, self);
    if (malformed_line != 0)
        akl_say("%s:%d: name = value expected, or [section]", path, malformed_line);
    else if (self->status != ACKLINE_OK)
        akl_say("%s:%d: %s", path, self->line, ackline_last_error());
    return malformed_line == 0 && self->status == ACKLINE_OK;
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
        akl_say("%s: there is no [destination ID] section with a url", path);
    return plan->route_count > 0;
}

int akl_plan_read_file(akl_relay_plan *plan, const char *path)
{
    config self = {.plan = plan, .file = fopen(path, "re")};
    if (!self.file) {
        return akl_exit_status(
            ackline_set_error(akl_status_of_errno(errno), "%s: %s", path, strerror(errno)));
    }
    bool is_valid = parse(&self, path) && is_complete(plan, path);
    fclose(self.file);
    return is_valid ? AKL_EXIT_OK : AKL_EXIT_USAGE;
}
