/* A file of NAME=VALUE lines, as kcat -F reads. */
#ifndef AKL_COMMAND_PROPERTIES_FILE_H
#define AKL_COMMAND_PROPERTIES_FILE_H

#include "command/target.h"

/**
 * Set each of its properties, except the list of brokers, which replaces `*brokers`: the caller's
 * to free. An error names the line, and never repeats a value.
 */
ackline_status akl_properties_file_read(const char *path, akl_target *target, char **brokers);

#endif
