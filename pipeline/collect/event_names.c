#include "latmap/collect/event_names.h"

#include <linux/perf_event.h>
#include <string.h>

#include "latmap/base/buffer.h"
#include "latmap/base/memory.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

/* A prime: a period with small factors would land on the same few places in a tight loop. */
#define PER_CYCLE 3062779

static const struct named_event events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), PER_CYCLE},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), PER_CYCLE},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), PER_CYCLE},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), 100003},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND), 1000003},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND), 1000003},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), 100003},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), 20011},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), 1000003},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), 20011},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), 1000003},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), 1000003},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), 251},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), 251},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), 7},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 101},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), 7},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), 101},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), 101},
};

struct error *event_by_name(const char *name, const struct named_event **event)
{
    CLEANUP(buffer_free) struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        *event = &events[i];
        if (!strcmp(name, events[i].name) || (events[i].alias && !strcmp(name, events[i].alias)))
            return NULL;
        buffer_printf(&known, "%s%s", i ? ", " : "", events[i].name);
    }
    return error_new(ERROR_USAGE, "there is no event '%s'; choose from %s", name,
                     buffer_text(&known));
}
