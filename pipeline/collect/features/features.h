/* What this kernel lets this user do: found by trying, never from a version number. */
#pragma once

#include "feature_probes.h"

enum feature {
    FEATURE_PERF_EVENTS,
    FEATURE_PROCFS,
    FEATURE_DESCRIPTORS,
    FEATURE_LOCKED_MEMORY,
    FEATURE_KERNEL_STACKS,
    FEATURE_KERNEL_NAMES,
    FEATURE_BPF,
    FEATURE_REQUESTS,
    FEATURE_TRACEPOINTS,
    FEATURE_SCHEDSTATS,
    FEATURE_COUNTERS,
    FEATURE_CPU_WIDE,
    FEATURE_SLEEPER_STACKS,
    FEATURE_CPU_TIME,
    FEATURE_UPROBES,
    FEATURE_COUNT,
};

struct features {
    struct feature_state state[FEATURE_COUNT];
    struct tracepoint tracepoints[TRACEPOINT_KIND_COUNT];
    bool in_root_namespace;
    int held_event;
};

/* Raises this process's soft limits on descriptors and locked memory to the hard ones. */
void features_probe(struct features *features);

/* These are slow, so each is tried only on request. Until then it does not work, for no cause. */
void features_probe_bpf(struct features *features); /* and requests */
void features_probe_uprobes(struct features *features);
void features_probe_tracepoints(struct features *features); /* and schedstats */

void features_free(struct features *features);

/* Enough for the rings and events of one thread, and a few of its binaries. */
#define LEAST_DESCRIPTORS 38
#define DESCRIPTORS_PER_CPU 12

/* Whether there is enough for a recording of any kind. */
bool features_allow_recording(const struct features *features);

/* A short name, and what the feature gives the user. */
const char *feature_name(enum feature feature);
const char *feature_benefit(enum feature feature);

static inline bool feature_works(const struct features *features, enum feature feature)
{
    return features->state[feature].works;
}
