/* The bus, as a memory producer sees it. */
#ifndef AKL_BUS_H
#define AKL_BUS_H

#include <ackline/memory.h>
#include <ackline/transport.h>

/* ACKLINE_OK, or ACKLINE_INVALID for NULL, or ACKLINE_FORKED in a forked child. */
ackline_status akl_bus_check(const ackline_bus *bus);

/* The last holder to drop the bus frees it. */
void akl_bus_hold(ackline_bus *bus);
void akl_bus_drop(ackline_bus *bus);

/* ACKLINE_TOO_LARGE if even an empty bus has no room for the message. Takes no lock. */
ackline_status akl_bus_check_size(const ackline_bus *bus, const ackline_message *message);

/* Queue a copy on the message's topic. Returns NULL, or why it was not queued. Any thread. */
const ackline_settlement *akl_bus_deliver(ackline_bus *bus, const ackline_message *message);

#endif
