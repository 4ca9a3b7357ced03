/*
 * Only the event loop may write nginx's log: it reopens the files, and the syslog writer has no
 * lock. Other threads pass it their entries as datagrams, and so never wait for it.
 */
#include "nginx/log.h"

#include "nginx/watch.h"

typedef struct line {
    ngx_uint_t level;
    char text[NGX_MAX_ERROR_STR];
} line;

static pthread_t loop_thread;
static int ends[2];
static ngx_connection_t *watch;

static ngx_uint_t level_for(ackline_log_level level)
{
    return level == ACKLINE_LOG_ERROR     ? NGX_LOG_ERR
           : level == ACKLINE_LOG_WARNING ? NGX_LOG_WARN
                                          : NGX_LOG_INFO;
}

static void write_line(const line *entry)
{
    ngx_log_error(entry->level, ngx_cycle->log, 0, "ackline: %s", entry->text);
}

static void write_passed_lines(ngx_event_t *event)
{
    line entry;

    (void)event;
    while (recv(ends[0], &entry, sizeof entry, 0) > 0)
        write_line(&entry);
}

void akl_error_log_write(const ackline_log_entry *entry, void *user)
{
    char traceparent[56];
    line out = {.level = level_for(entry->level)};

    (void)user;
    ackline_traceparent_format(&entry->context, traceparent);
    snprintf(out.text, sizeof out.text, "%s%s%s", entry->text,
             *traceparent ? ", traceparent: " : "", traceparent);
    if (pthread_equal(pthread_self(), loop_thread))
        write_line(&out);
    else
        send(ends[1], &out, offsetof(line, text) + strlen(out.text) + 1, MSG_NOSIGNAL);
}

bool akl_error_log_open(void)
{
    loop_thread = pthread_self();
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        ngx_log_error(NGX_LOG_EMERG, ngx_cycle->log, ngx_errno, "ackline: socketpair() failed");
        return false;
    }
    watch = akl_watch_begin(ends[0], write_passed_lines);
    return watch;
}

void akl_error_log_close(void)
{
    write_passed_lines(NULL);
    akl_watch_end(watch);
    close(ends[0]);
    close(ends[1]);
}
