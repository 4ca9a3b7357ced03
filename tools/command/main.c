#include "command/command.h"
#include "command/console.h"
#include "command/output.h"

#include <ackline/base.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char about[] =
    "Hand messages to Kafka, RabbitMQ or memory, and learn what became of each one.\n"
    "'ackline --version' prints the version.";

static const akl_command commands[] = {
    {"send", akl_command_send, "send each line of files, or of standard input, as a message"},
    {"relay", akl_command_relay, "deliver the records of an outbox"},
    {"outbox", akl_command_outbox, "inspect and repair an outbox"},
    {"bench", akl_command_bench, "measure confirmed messages a second, and their latency"},
    {"stress", akl_command_stress, "check the engine's guarantees under load"},
    {0},
};

/*
 * A closed standard descriptor would be reused for a socket or a database, which would then get
 * our output. Opened the wrong way round, its stand-in fails just as a closed one does.
 */
static void hold_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

/* Jansson would report a failed allocation as bad JSON, or leave a field out. */
static void *must_allocate(size_t size)
{
    return akl_must(malloc(size));
}

int main(int argc, char **argv)
{
    hold_standard_descriptors();
    json_set_alloc_funcs(must_allocate, free);
    /* A closed pipe or a file size limit must not end the process with messages in flight. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int status = AKL_EXIT_OK;
    if (argc > 1 && strcmp(argv[1], "--version") == 0)
        printf("ackline %s\n", ackline_version());
    else
        status = akl_command_dispatch("ackline", about, commands, argc, argv);
    return akl_output_flush() || status != AKL_EXIT_OK ? status : AKL_EXIT_FAILED;
}
