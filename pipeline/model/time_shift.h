/* A sink that moves all rows later in time. */
#pragma once

#include "forwarding_sink.h"

struct time_shift {
    struct forwarding_sink forwarder;
    uint64_t offset;
};

struct time_shift time_shift_to(struct sink *next, uint64_t offset);
