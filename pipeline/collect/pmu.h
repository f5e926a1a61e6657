/* A processor with two kinds of core has a PMU for each, and a hardware event must name its own. */
#pragma once

#include <linux/perf_event.h>

#include "latmap/collect/target.h"

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct core_pmus {
    number_list type_of_cpu; /* empty unless the cores differ */
};

void core_pmus_read(struct core_pmus *pmus, const char *directory);

/* `attr` as it must be opened on that CPU. */
struct perf_event_attr core_pmus_adapt(const struct core_pmus *pmus, struct perf_event_attr attr,
                                       uint32_t cpu);

void core_pmus_free(struct core_pmus *pmus);
