/* Standard error: messages, the engine's log, and a progress line. Any thread. */
#ifndef AKL_COMMAND_CONSOLE_H
#define AKL_COMMAND_CONSOLE_H

#include <ackline/engine.h>

#define AKL_LOG_ENTRIES_PER_SECOND (akl_log_level() == ACKLINE_LOG_WARNING ? 10 : UINT64_MAX)
#define AKL_PROGRESS_MS 200

/* clang-format off */
#define AKL_VERBOSE_OPTION                                                                         \
    {"verbose", NULL, "log each message and connection; twice, debugging text too",                \
     .letter = 'v', .call = akl_take_verbose}
/* clang-format on */

/** For an engine's `log_level`. It is changed only before any thread starts. */
ackline_log_level akl_log_level(void);
void akl_log_everything(void);
ackline_status akl_take_verbose(char *value, void *user);

/** Print "ackline: " and one line. Control bytes in it become '?'. */
void akl_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Say ackline_last_error if `status` is a failure. Returns true if it is ACKLINE_OK. */
bool akl_succeeded(ackline_status status);

/** An engine's `on_log`. */
void akl_console_log(const ackline_log_entry *entry, void *user);

/** True if standard error is a terminal whose progress line is AKL_PROGRESS_MS old. */
bool akl_progress_is_due(void);
void akl_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void akl_progress_clear(void);

/** Replace control bytes with '?', so that users' text cannot break a line or steer a terminal. */
void akl_make_printable(char *text, size_t size);

/** How much of a mistyped word is safe to repeat: what follows a name may hold a password. */
int akl_name_length(const char *word);

/** End the program if an allocation failed. */
void *akl_must(void *allocated) __attribute__((returns_nonnull));

#endif
