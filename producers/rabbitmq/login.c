/*
 * The login is read when the pump is awake anyway, so an idle producer stays asleep. A new login
 * may reach its file before the broker knows it, or one file may change before the other. So the
 * old login is kept until the broker has accepted the new.
 */
#include "login.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/deadline.h"
#include "engine/base/lines.h"

#define READ_EVERY_NS AKL_NS_PER_SECOND
#define RETRY_REFUSED_NS (3 * AKL_NS_PER_SECOND)

/* The error does not repeat the path, which may be a password in the wrong option. */
static ackline_status read_file(const char *option, const char *path, char *to, size_t *size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const ssize_t got = fd < 0 ? -1 : pread(fd, to, *size, 0);
    const int error = errno;
    if (fd >= 0)
        close(fd);
    if (got < 0)
        return ackline_set_error(ACKLINE_INVALID, "cannot read %s: %s", option, strerror(error));

    const bool is_whole = (size_t)got < *size;
    *size = (size_t)got;
    if (is_whole) {
        const ackline_bytes text = akl_line_trim(to, *size);
        memmove(to, text.data, text.size);
        *size = text.size;
    }
    while (is_whole && *size && (to[*size - 1] == '\n' || to[*size - 1] == '\r'))
        --*size;
    if (!*size || memchr(to, '\0', *size))
        return ackline_set_error(ACKLINE_INVALID, "%s is empty, or is not text", option);
    return ACKLINE_OK;
}

static ackline_status append(akl_amqp_login *login, const char *text, const char *option,
                             const char *path, size_t most)
{
    login->response[login->size++] = '\0';
    char *to = login->response + login->size;
    size_t size = sizeof login->response - login->size;
    if (path) {
        const ackline_status status = read_file(option, path, to, &size);
        if (status != ACKLINE_OK)
            return status;
    } else {
        size = strnlen(text, size);
        memcpy(to, text, size);
    }
    login->size += size;
    if (login->size > most)
        return ackline_set_error(ACKLINE_INVALID, "the user name and password are over %d bytes",
                                 AKL_AMQP_LOGIN_BYTES);
    return ACKLINE_OK;
}

ackline_status akl_amqp_login_read(akl_amqp_login *login, const akl_amqp_settings *settings)
{
    const char *username = settings->username, *password = settings->password;
    ackline_status status = settings->on_credentials
                                ? settings->on_credentials(&username, &password, settings->user)
                                : ACKLINE_OK;
    if (status != ACKLINE_OK)
        return status;
    if (!username || !password)
        return ackline_set_error(ACKLINE_INVALID, "on_credentials gave a NULL name or password");

    login->size = 0;
    status =
        append(login, username, "username_file", settings->username_file, AKL_AMQP_LOGIN_BYTES + 1);
    return status != ACKLINE_OK ? status
                                : append(login, password, "password_file", settings->password_file,
                                         AKL_AMQP_LOGIN_BYTES + 2);
}

ackline_status akl_amqp_logins_refresh(akl_amqp_logins *logins, const akl_amqp_settings *settings,
                                       bool is_dialling)
{
    const bool may_change =
        settings->username_file || settings->password_file || settings->on_credentials;
    if (!may_change || logins->has_next)
        return ACKLINE_OK;
    const uint64_t now_ns = akl_monotonic_ns();
    const bool is_resting = logins->read_again_ns > now_ns + READ_EVERY_NS;
    if (now_ns < logins->read_again_ns && (!is_dialling || is_resting))
        return ACKLINE_OK;
    logins->read_again_ns = now_ns + READ_EVERY_NS;

    const bool was_unreadable = logins->is_unreadable;
    const ackline_status status = akl_amqp_login_read(&logins->next, settings);
    logins->is_unreadable = status != ACKLINE_OK;
    logins->has_next =
        status == ACKLINE_OK &&
        (logins->next.size != logins->current.size ||
         memcmp(logins->next.response, logins->current.response, logins->next.size) != 0);
    return was_unreadable ? ACKLINE_OK : status;
}

void akl_amqp_logins_advance(akl_amqp_logins *logins)
{
    if (!logins->has_previous)
        logins->previous = logins->current;
    logins->current = logins->next;
    logins->has_next = false;
    logins->has_previous = true;
}

void akl_amqp_logins_accept(akl_amqp_logins *logins)
{
    logins->has_previous = false;
}

bool akl_amqp_logins_fall_back(akl_amqp_logins *logins)
{
    if (!logins->has_previous)
        return false;
    logins->current = logins->previous;
    logins->has_previous = false;
    logins->read_again_ns = akl_deadline_after(RETRY_REFUSED_NS);
    return true;
}
