#include "command/output.h"
#include "engine/base/utf8.h"

#include "command/console.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool has_failed; /* relaxed: it guards no other data */

static json_t *repair(ackline_bytes text)
{
    char *repaired = akl_must(malloc(text.size * AKL_UTF8_GROWTH + 1));
    json_t *string = json_stringn(repaired, akl_utf8_repair(repaired, text));
    free(repaired);
    return string;
}

json_t *akl_json_text(ackline_bytes text)
{
    const char *data = text.size ? text.data : "";
    json_t *string = json_stringn(data, text.size);
    return akl_must(string ? string : repair(text));
}

void akl_print_text(ackline_bytes text, int width)
{
    for (size_t i = 0; i < text.size; i++, width--) {
        char byte = ((const char *)text.data)[i];
        akl_make_printable(&byte, 1);
        putchar(byte);
    }
    printf("%*s", width > 0 ? width : 0, "");
}

static void note_failure(void)
{
    if (!atomic_exchange_explicit(&has_failed, true, memory_order_relaxed))
        akl_say("cannot write to standard output: %s", strerror(errno));
}

void akl_output_json(json_t *object)
{
    char *text = akl_must(json_dumps(akl_must(object), JSON_COMPACT | JSON_REAL_PRECISION(12)));
    akl_progress_clear();
    if (puts(text) == EOF)
        note_failure();
    free(text);
    json_decref(object);
}

static void set(json_t *object, const char *name, json_t *value)
{
    akl_must(json_object_set_new_nocheck(object, name, value) == 0 ? object : NULL);
}

json_t *akl_outcome_json(const akl_place *place, ackline_bytes id, ackline_bytes topic,
                         const char *outcome, const char *reason)
{
    json_t *object = json_object();
    if (place)
        set(object, "file", akl_json_text(ackline_text(place->file)));
    set(object, "line", place ? json_integer((json_int_t)place->line) : json_null());
    set(object, "id", akl_json_text(id));
    set(object, "topic", akl_json_text(topic));
    set(object, "outcome", json_string(outcome));
    set(object, "reason", akl_json_text(ackline_text(reason)));
    return object;
}

json_t *akl_confirmation_json(const ackline_confirmation *confirmation, const akl_place *place)
{
    json_t *object =
        akl_outcome_json(place, confirmation->id, confirmation->topic,
                         ackline_outcome_text(confirmation->outcome), confirmation->reason);
    if (confirmation->outcome != ACKLINE_ACKED) {
        set(object, "cause", json_string(ackline_cause_text(confirmation->cause)));
        set(object, "code", json_integer(confirmation->transport_code));
        set(object, "retriable",
            json_boolean(confirmation->flags & ACKLINE_CONFIRMATION_RETRIABLE));
    }
    if (confirmation->flags & ACKLINE_CONFIRMATION_OFFSET) {
        set(object, "partition", json_integer(confirmation->partition));
        set(object, "offset", json_integer(confirmation->offset));
    }
    return object;
}

bool akl_output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        note_failure();
    return !akl_output_has_failed();
}

bool akl_output_has_failed(void)
{
    return atomic_load_explicit(&has_failed, memory_order_relaxed);
}
