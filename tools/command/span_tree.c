/*
 * A span hangs under its parent or, like a settle span, under the span that it links to. If that
 * one is not held here, it starts a tree. A tree is drawn when all its spans have ended and each
 * publish has met its settle, so memory follows the messages in flight.
 */
#include "command/span_tree.h"

#include "command/console.h"
#include "command/output.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define MAX_INDENT_BYTES 128

typedef struct node {
    uint8_t span_id[8];
    struct node *root, *first_child, *next_sibling;
    uint64_t start_unix_ns;
    bool awaits_settle;
    bool is_linked;
    char *line; /* NULL until it ends */

    /* Of a root. */
    size_t unfinished; /* open spans, and settle spans still to come */
    bool is_worth_drawing;
} node;

typedef struct forest {
    pthread_mutex_t lock;
    void *by_span_id; /* for tsearch */
} forest;

static int compare_ids(const void *a, const void *b)
{
    return memcmp(((const node *)a)->span_id, ((const node *)b)->span_id, 8);
}

static node *find(forest *self, const ackline_span_context *context)
{
    node key;
    memcpy(key.span_id, context->span_id, sizeof key.span_id);
    node **found = tfind(&key, &self->by_span_id, compare_ids);
    return found ? *found : NULL;
}

static void adopt(node *parent, node *child)
{
    node **last = &parent->first_child;
    while (*last)
        last = &(*last)->next_sibling;
    *last = child;
    child->root = parent->root;

    if (child->is_linked && parent->awaits_settle) {
        parent->awaits_settle = false;
        parent->root->unfinished--;
    }
}

static ackline_status begin_span(const ackline_span *span, void **state, void *user)
{
    forest *self = user;
    node *added = akl_must(calloc(1, sizeof *added));
    memcpy(added->span_id, span->context.span_id, sizeof added->span_id);
    added->root = added;
    added->start_unix_ns = span->start_unix_ns;
    added->awaits_settle = span->operation == ACKLINE_OPERATION_PUBLISH;
    *state = added;

    pthread_mutex_lock(&self->lock);
    node *linked = find(self, &span->link);
    node *parent = linked ? linked : find(self, &span->parent);
    /* An attempt may come long after its schedule, or in another process, so each is a tree. */
    if (span->operation == ACKLINE_OPERATION_OUTBOX_ATTEMPT)
        parent = NULL;
    added->is_linked = linked != NULL;
    if (parent)
        adopt(parent, added);
    added->root->unfinished += added->awaits_settle ? 2 : 1;
    akl_must(tsearch(added, &self->by_span_id, compare_ids));
    pthread_mutex_unlock(&self->lock);
    return ACKLINE_OK;
}

static void print_text(FILE *out, ackline_bytes text)
{
    json_t *valid = akl_json_text(text);
    fwrite(json_string_value(valid), 1, json_string_length(valid), out);
    json_decref(valid);
}

static void print_duration(FILE *out, uint64_t ns)
{
    if (ns < 1000000)
        fprintf(out, "%" PRIu64 " us", ns / 1000);
    else if (ns < 1000000000)
        fprintf(out, "%.1f ms", (double)ns / 1e6);
    else
        fprintf(out, "%.2f s", (double)ns / 1e9);
}

/* Those that tell the story. The rest repeat the span's name, or the command line. */
static void print_attributes(FILE *out, const ackline_span *span, bool is_root)
{
    enum {
        ROOT_ONLY_ROWS = 3
    }; /* a child's are its parent's */
    static const char *const shown[][2] = {
        {"messaging.message.id", "id"},        {"ackline.outbox.destination", "destination"},
        {"ackline.outbox.attempt", "attempt"}, {"ackline.outbox.role", "role"},
        {"ackline.outbox.outcome", "outcome"}, {"ackline.outcome", "outcome"},
    };
    for (size_t row = is_root ? 0 : ROOT_ONLY_ROWS; row < sizeof shown / sizeof shown[0]; row++) {
        for (uint32_t i = 0; i < span->attribute_count; i++) {
            const ackline_attribute *attribute = &span->attributes[i];
            if (strcmp(attribute->name, shown[row][0]) != 0)
                continue;
            fprintf(out, "  %s=", shown[row][1]);
            if (attribute->text.data)
                print_text(out, attribute->text);
            else
                fprintf(out, "%" PRId64, attribute->number);
        }
    }
}

static char *describe(const node *self, const ackline_span *span)
{
    char *line = NULL;
    size_t size = 0;
    FILE *out = akl_must(open_memstream(&line, &size));

    fprintf(out, "%s%s", span->name, span->target.size ? " " : "");
    print_text(out, span->target);
    print_attributes(out, span, self == self->root);
    if (span->error_type) {
        fprintf(out, "  ERROR %s: ", span->error_type);
        print_text(out, ackline_text(span->error_text));
    }

    fputs("  (", out);
    if (self != self->root) {
        uint64_t first_ns = self->root->start_unix_ns;
        fputs("at ", out);
        print_duration(out, span->start_unix_ns > first_ns ? span->start_unix_ns - first_ns : 0);
        fputs(", ", out);
    }
    fputs("took ", out);
    print_duration(out, span->end_unix_ns - span->start_unix_ns);
    if (self == self->root) {
        char traceparent[56];
        ackline_traceparent_format(&span->context, traceparent);
        fprintf(out, ", trace %.32s", traceparent + 3);
    }
    fputs(")", out);

    fclose(out);
    akl_make_printable(akl_must(line), size);
    return line;
}

static void draw(FILE *out, const node *parent, const char *indent)
{
    fprintf(out, "%s\n", parent->line);
    for (const node *child = parent->first_child; child; child = child->next_sibling) {
        char deeper[MAX_INDENT_BYTES];
        snprintf(deeper, sizeof deeper, "%s%s", indent, child->next_sibling ? "│   " : "    ");
        fprintf(out, "%s%s", indent, child->next_sibling ? "├── " : "└── ");
        draw(out, child, deeper);
    }
}

/* In one write, so that no log line lands inside it. */
static void show(const node *root)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = akl_must(open_memstream(&text, &size));
    draw(out, root, "");
    fclose(out);

    akl_progress_clear();
    fwrite(akl_must(text), 1, size, stderr);
    free(text);
}

static void free_node(void *memory)
{
    free(((node *)memory)->line);
    free(memory);
}

static void forget(forest *self, node *first)
{
    for (node *next; first; first = next) {
        next = first->next_sibling;
        forget(self, first->first_child);
        tdelete(first, &self->by_span_id, compare_ids);
        free_node(first);
    }
}

static ackline_status end_span(const ackline_span *span, void *state, void *user)
{
    forest *self = user;
    node *ended = state;
    node *root = ended->root;
    char *line = describe(ended, span);

    pthread_mutex_lock(&self->lock);
    ended->line = line;
    /* A sweep is no message's story, unless it went wrong. */
    root->is_worth_drawing |= span->operation != ACKLINE_OPERATION_OUTBOX_POLL || span->error_type;
    if (--root->unfinished == 0) {
        if (root->is_worth_drawing)
            show(root);
        forget(self, root);
    }
    pthread_mutex_unlock(&self->lock);
    return ACKLINE_OK;
}

static void destroy(void *user)
{
    forest *self = user;
    tdestroy(self->by_span_id, free_node);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

ackline_status akl_span_tree_attach(ackline_engine *engine)
{
    forest *self = akl_must(malloc(sizeof *self));
    *self = (forest){.lock = PTHREAD_MUTEX_INITIALIZER};
    const ackline_observer observer =
        ACKLINE_OBSERVER(.begin = begin_span, .end = end_span, .destroy = destroy, .user = self);

    ackline_status status = ackline_engine_observe(engine, &observer);
    if (status != ACKLINE_OK)
        destroy(self);
    return status;
}
