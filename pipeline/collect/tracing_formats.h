/* Reads the scheduler's tracepoint formats from tracefs. */
#pragma once

#include "latmap/decode/tracepoints.h"

enum tracefs_access {
    TRACEFS_READ,
    TRACEFS_UNMOUNTED,
    TRACEFS_FORBIDDEN,
};

/* Where tracefs is not mounted, root gets a mount that no other process sees. */
enum tracefs_access tracing_formats_read(struct tracepoint tracepoints[TRACEPOINT_KIND_COUNT]);
