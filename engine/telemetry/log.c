#include "engine/telemetry/log.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/thread.h"

/* Holds a failure whose id, topic and reason are all at their limits and all escaped. */
#define MAX_TEXT 3584
#define MAX_NOTE 64

void akl_log_init(akl_log *log, const akl_environment *environment,
                  const ackline_engine_options *options)
{
    log->environment = environment;
    log->on_log = options->on_log;
    log->level = options->log_level ? options->log_level : ACKLINE_LOG_WARNING;
    log->per_second = options->log_entries_per_second ? options->log_entries_per_second
                      : options->on_log               ? UINT64_MAX
                                                      : 10;
}

/* Relaxed throughout: these are counts, and order nothing else. */
static bool within_rate(akl_log *log, uint64_t now_ns)
{
    const uint32_t second = (uint32_t)(now_ns / AKL_NS_PER_SECOND);
    uint64_t window = atomic_load_explicit(&log->window, memory_order_relaxed), next;
    do {
        /* A thread that read the clock just before the second turned counts in the new one. */
        const uint32_t current = (uint32_t)(window >> 32);
        const bool is_new = !window || (current != second && current != second + 1);
        if (!is_new && (uint32_t)window >= log->per_second)
            return false;
        next = is_new ? (uint64_t)second << 32 | 1 : window + 1;
    } while (!atomic_compare_exchange_weak_explicit(&log->window, &window, next,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

bool akl_log_admits(akl_log *log, ackline_log_level level)
{
    if (level < log->level)
        return false;
    if (log->per_second >= UINT32_MAX || within_rate(log, akl_now(log->environment)))
        return true;
    atomic_fetch_add_explicit(&log->left_out, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&log->left_out_untold, 1, memory_order_relaxed);
    return false;
}

/* Standard error may be a pipe that nobody reads any more, and that must not kill the host. */
static void write_without_sigpipe(const char *line, size_t size)
{
    sigset_t sigpipe, previous, pending;

    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &previous);
    sigpending(&pending);
    if (write(STDERR_FILENO, line, size) < 0 && errno == EPIPE && !sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void write_to_standard_error(const ackline_log_entry *entry)
{
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    char traceparent[56], line[MAX_TEXT + MAX_NOTE + 128];

    ackline_traceparent_format(&entry->context, traceparent);
    const int size = snprintf(line, sizeof line, "ackline: %s: %s%s%s\n", levels[entry->level - 1],
                              entry->text, *traceparent ? " traceparent=" : "", traceparent);
    write_without_sigpipe(line, (size_t)size);
}

void akl_log_write_list(akl_log *log, ackline_log_level level, const ackline_span_context *context,
                        const char *format, va_list arguments)
{
    char raw[MAX_TEXT], text[MAX_TEXT + MAX_NOTE];
    vsnprintf(raw, sizeof raw, format, arguments);
    akl_escape(text, MAX_TEXT, ackline_text(raw));

    const uint64_t untold =
        atomic_exchange_explicit(&log->left_out_untold, 0, memory_order_relaxed);
    if (untold)
        snprintf(text + strlen(text), MAX_NOTE, " (%" PRIu64 " earlier %s left out)", untold,
                 untold == 1 ? "entry" : "entries");

    ackline_log_entry entry = {.struct_size = sizeof entry, .level = level, .text = text};
    if (context)
        entry.context = *context;
    if (!log->on_log) {
        write_to_standard_error(&entry);
        return;
    }
    akl_frame frame;
    akl_frame_enter(&frame, log->environment, &entry.context);
    log->on_log(&entry, log->environment->user);
    akl_frame_leave(&frame);
}

void akl_log_write(akl_log *log, ackline_log_level level, const ackline_span_context *context,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    akl_log_write_list(log, level, context, format, arguments);
    va_end(arguments);
}
