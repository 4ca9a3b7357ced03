#include "command/console.h"

#include "command/command.h"
#include "engine/base/deadline.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool progress_is_shown;
static uint64_t progress_checked_ns;
static ackline_log_level log_level = ACKLINE_LOG_WARNING;

ackline_log_level akl_log_level(void)
{
    return log_level;
}

void akl_log_everything(void)
{
    log_level = ACKLINE_LOG_DEBUG;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is akl_option's */
ackline_status akl_take_verbose(char *value, void *user)
{
    (void)value;
    (void)user;
    log_level = log_level == ACKLINE_LOG_WARNING ? ACKLINE_LOG_INFO : ACKLINE_LOG_DEBUG;
    return ACKLINE_OK;
}

void akl_make_printable(char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)text[i]))
            text[i] = '?';
}

int akl_name_length(const char *word)
{
    return (int)strcspn(word, "=:");
}

void akl_say(const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    akl_make_printable(text, strlen(text));

    pthread_mutex_lock(&lock);
    fprintf(stderr, "%sackline: %s\n", progress_is_shown ? ERASE_LINE : "", text);
    progress_is_shown = false;
    pthread_mutex_unlock(&lock);
}

bool akl_succeeded(ackline_status status)
{
    if (status != ACKLINE_OK)
        akl_say("%s", *ackline_last_error() ? ackline_last_error() : ackline_status_text(status));
    return status == ACKLINE_OK;
}

void akl_console_log(const ackline_log_entry *entry, void *user)
{
    (void)user;
    const char *level = "";
    if (entry->level >= ACKLINE_LOG_WARNING)
        level = entry->level == ACKLINE_LOG_WARNING ? "warning: " : "error: ";
    akl_say("%s%s", level, entry->text);
}

bool akl_progress_is_due(void)
{
    uint64_t now_ns = akl_monotonic_ns();
    pthread_mutex_lock(&lock);
    bool is_first = progress_checked_ns == 0;
    bool is_old = now_ns >= progress_checked_ns + AKL_PROGRESS_MS * AKL_NS_PER_MS;
    if (is_first || is_old)
        progress_checked_ns = now_ns;
    pthread_mutex_unlock(&lock);
    return is_old && !is_first && isatty(STDERR_FILENO);
}

void akl_progress(const char *format, ...)
{
    char text[80]; /* a line that wraps cannot be erased */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&lock);
    fprintf(stderr, ERASE_LINE "%s", text);
    progress_is_shown = true;
    pthread_mutex_unlock(&lock);
}

void akl_progress_clear(void)
{
    pthread_mutex_lock(&lock);
    if (progress_is_shown)
        fputs(ERASE_LINE, stderr);
    progress_is_shown = false;
    pthread_mutex_unlock(&lock);
}

void *akl_must(void *allocated)
{
    if (!allocated) {
        akl_say("out of memory");
        fflush(stdout);
        _exit(AKL_EXIT_FAILED);
    }
    return allocated;
}
