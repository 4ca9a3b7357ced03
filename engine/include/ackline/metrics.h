/* An engine's figures, as Prometheus text. */
#ifndef ACKLINE_METRICS_H
#define ACKLINE_METRICS_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/** Gets the whole text, once, on the caller's thread. It is valid during the call. */
typedef ackline_status ackline_metrics_sink(ackline_bytes text, void *user);

/**
 * Render the figures of the engine and of its producers, outboxes and observers, and return what
 * `sink` returns.
 *
 * An outbox's backlog is in its store. Each call has it read afresh, on another thread, and waits
 * up to `store_wait_ns` for that; failing which it shows the reading before. With a wait of zero
 * the call only allocates and takes short locks, so an event loop may make it.
 *
 * Threads: any, including a callback.
 *
 * @retval ACKLINE_NO_MEMORY `sink` was not called.
 */
ACKLINE_API ackline_status ackline_metrics_render(ackline_engine *engine, uint64_t store_wait_ns,
                                                  ackline_metrics_sink *sink, void *user);

/**
 * Combine the texts of several engines, say one in each worker process, into one.
 *
 * Counters and histograms add up. So do the gauges of what each engine has to itself, such as its
 * rings; those of what they share, such as an outbox's backlog, take the worst value.
 *
 * `ended` holds the last texts of engines that are gone. Their gauges are left out, and their
 * counts stay, so that no total falls when a worker exits. A result can be merged again, so any
 * number of ended texts fold into one. Empty texts, and metrics unknown here, are skipped.
 *
 * Threads: any. It needs no engine, so its memory is the C library's.
 *
 * @retval ACKLINE_INVALID A text is cut short or is not from this library. `sink` was not called.
 */
ACKLINE_API ackline_status ackline_metrics_merge(const ackline_bytes *running, size_t running_count,
                                                 const ackline_bytes *ended, size_t ended_count,
                                                 ackline_metrics_sink *sink, void *user);

ACKLINE_END_DECLS

#endif
