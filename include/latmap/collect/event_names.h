/* Hardware and software events by perf's names. */
#pragma once

#include <stdint.h>

#include "latmap/base/error.h"

struct named_event {
    const char *name; /* the one that outputs use */
    const char *alias;
    uint32_t type;
    uint64_t config;
    uint64_t period; /* about a thousand samples a second where the event is common */
};

MUST_CHECK struct error *event_by_name(const char *name, const struct named_event **event);
