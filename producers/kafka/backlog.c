#include "backlog.h"

#include <ackline/extension.h>

#include "engine/base/message_copy.h"

bool akl_kafka_backlog_add(akl_kafka_backlog *backlog, const ackline_message *message,
                           ackline_delivery delivery)
{
    const size_t bytes = sizeof(akl_kafka_copy) + akl_message_copy_size(message);
    akl_kafka_copy *copy = ackline_engine_allocate(backlog->engine, bytes);
    if (!copy)
        return false;

    *copy = (akl_kafka_copy){.delivery = delivery, .bytes = bytes};
    copy->message = akl_message_copy(message, copy->headers);

    *(backlog->last ? &backlog->last->next : &backlog->first) = copy;
    backlog->last = copy;
    backlog->count++;
    backlog->bytes += bytes;
    return true;
}

void akl_kafka_backlog_remove(akl_kafka_backlog *backlog, akl_kafka_copy *previous)
{
    akl_kafka_copy **link = previous ? &previous->next : &backlog->first;
    akl_kafka_copy *copy = *link;
    *link = copy->next;
    if (copy == backlog->last)
        backlog->last = previous;
    backlog->count--;
    backlog->bytes -= copy->bytes;
    ackline_engine_release(backlog->engine, copy);
}

/* A merge sort, which cannot fail for lack of memory. Takes `count` copies off `*rest`. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the count's logarithm */
static akl_kafka_copy *take_sorted(akl_kafka_copy **rest, size_t count)
{
    akl_kafka_copy *first = *rest, **end = &first;
    if (count == 1) {
        *rest = first->next;
        first->next = NULL;
        return first;
    }
    akl_kafka_copy *left = take_sorted(rest, count / 2);
    akl_kafka_copy *right = take_sorted(rest, count - count / 2);
    while (left && right) {
        akl_kafka_copy **older =
            ackline_transport_precedes(left->delivery, right->delivery) ? &left : &right;
        *end = *older;
        end = &(*older)->next;
        *older = *end;
    }
    *end = left ? left : right;
    return first;
}

void akl_kafka_backlog_sort(akl_kafka_backlog *backlog)
{
    akl_kafka_copy *rest = backlog->first;
    if (!rest)
        return;
    backlog->first = take_sorted(&rest, backlog->count);
    while (backlog->last->next)
        backlog->last = backlog->last->next;
}
