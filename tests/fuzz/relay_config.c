/* The relay's INI file, with the numbers and properties in it. Nothing that it names is opened. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "command/command.h"
#include "command/relay_plan.h"
#include "engine/url/broker_properties.h"
#include "engine/url/resolve.h"

static void check_route(const akl_route *route)
{
    ackline_producer_options options;
    ackline_topology topology = 0;
    uint64_t timeout_ns = 0;

    assert(*route->destination.id && *route->target.url);
    assert(route->destination.jitter_percent <= 100);
    if (akl_target_read_options(&route->target, &options) == ACKLINE_OK)
        assert(options.max_message_bytes > 0);
    akl_broker_properties_apply(route->target.properties, &topology, &timeout_ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t prefix_size = strlen(AKL_FILE_PREFIX);
    for (size_t i = 0; i + prefix_size <= size; i++)
        if (strncasecmp((const char *)data + i, AKL_FILE_PREFIX, prefix_size) == 0)
            return -1;

    const int fd = memfd_create("relay.ini", 0);
    akl_relay_plan plan = {0};
    char path[32];

    if (write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (akl_plan_read_file(&plan, path) == AKL_EXIT_OK) {
        assert(plan.route_count > 0);
        for (size_t i = 0; i < plan.route_count; i++)
            check_route(&plan.routes[i]);
    }
    akl_plan_release(&plan);
    close(fd);
    return 0;
}
