/*
 * Ackline: hand a message over without waiting, and learn what became of it.
 *
 * Rules that hold in every header:
 *
 * - A struct that starts with `struct_size` grows only at its end. Set the size with the struct's
 *   macro, such as ACKLINE_MESSAGE(...) or ACKLINE_PRODUCER_STATS(). A size of zero is invalid;
 *   any other zero field means "the default", and a NULL options pointer means all defaults.
 *   Non-zero fields that this version does not know are refused. The other structs never change.
 * - After copying such a struct that the library filled in, set the copy's `struct_size` to your
 *   own sizeof: a newer library's is larger than what you copied.
 * - Later versions may add values to any enum, and flags to any struct that the library fills in.
 * - Durations are nanoseconds. ACKLINE_FOREVER waits without limit.
 * - Options, and the strings they point to, are copied by the call that takes them.
 * - In a forked child, every call on an inherited handle answers ACKLINE_FORKED (or its type's
 *   empty value), and destroy returns at once.
 */
#ifndef ACKLINE_ACKLINE_H
#define ACKLINE_ACKLINE_H

#include <ackline/base.h>
#include <ackline/breaker.h>
#include <ackline/engine.h>
#include <ackline/memory.h>
#include <ackline/message.h>
#include <ackline/metrics.h>
#include <ackline/outbox.h>
#include <ackline/producer.h>
#include <ackline/trace.h>

#endif
