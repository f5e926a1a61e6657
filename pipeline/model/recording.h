/* What is known of one recording apart from its rows. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/units.h"

#define FACT_TARGET "target" /* such as "redis-server (pid 70)" */
#define TARGET_WHOLE_SYSTEM "the whole system"
#define FACT_HOST "host"
#define FACT_KERNEL "kernel"
#define FACT_MACHINE "machine"
#define FACT_CPUS "cpus"
#define FACT_RECORDER "recorder" /* latmap's version */
#define FACT_TASKS "tasks"       /* what the rows of COUNTER_TASKS are of, such as "goroutines" */
#define FACT_SCHED "sched"       /* the back end: see recording_back_end */
#define FACT_SCHED_EVENTS "sched_events" /* separated by commas */
#define FACT_FREQUENCY "frequency"       /* of the clock, in Hz */
#define FACT_RATIO "ratio"               /* "A,B": the counters that --ratio named */
#define FACT_APPROXIMATE "approximate"   /* present if running time is not the kernel's count */

/* What recording cost, in percent of the target's CPU time or of one CPU, and the clock's last Hz.
 */
#define FACT_OVERHEAD "overhead"
#define FACT_CLOCK_RATE "clock_rate"

/* "timed" if the recorder watched for requests, or else why it did not. */
#define FACT_REQUESTS "requests"
#define REQUESTS_TIMED "timed"

/* Of a launched command: COMMAND_EXITED once it has ended by itself, and until then "running". */
#define FACT_COMMAND "command"
#define COMMAND_EXITED "exited"

/* Of a service that is followed. They let a later recorder tell what changed while none ran. */
#define FACT_BOOT "boot"                 /* the kernel's boot id */
#define FACT_MAIN_PROCESS "main_process" /* its pid and start time */
#define FACT_BUILDS "builds"             /* a hash of each program's name and of its build */

#define FACT_LABELS "labels" /* see labels.h */

/* Of a fleet: how many hosts. A thread stands for all of its name, and the range has been applied.
 */
#define FACT_HOSTS "hosts"

/* The counter names of the events that -e named, in order, separated by spaces. */
#define FACT_EVENTS "events"

/* Of a snapshot: what caused it to be saved, and when. */
#define FACT_TRIGGER "trigger"

/* Present if there is no time base: totals and COUNTER_TIME then hold thousandths of a sample. */
#define FACT_UNTIMED "untimed"
#define UNTIMED_SAMPLE_WEIGHT 1000
/* Present if an unknown part of running time is missing, so that it says nothing of the load. */
#define FACT_PARTIAL_RUNNING "partial_running"
/* Of another tool's file: when it was last written, in nanoseconds since 1970. */
#define FACT_WRITTEN "written"
/* Present if rows do not say when they were, so that no range can be selected. */
#define FACT_UNORDERED "unordered"
/* Its text where that holds only for waits, and the length of the recording is known. */
#define UNORDERED_WAITS "waits"
/* Present if the stacks bring their own first frame, and there are no threads to speak of. */
#define FACT_THREADLESS "threadless"
/* Present if colour compares a stack's share of cycles samples with its share of clock samples. */
#define FACT_CLASSIC_COLOUR "classic_colour"

/* A warning that begins so is kept, but shown only in a picture's legend, as FACT_NO_CPI. */
#define NO_CPI "CPI is unavailable: "
#define FACT_NO_CPI "no_cpi"

/* The key of the warning of lost time. With a space and an event's name, of lost occurrences. */
#define WARNING_LOST "lost"
/* The key of the warning that a recorder is still writing the input. */
#define WARNING_LIVE "live"
/* The keys of what a recorder says as it ends: that it cost too much, or that its disk is full. */
#define WARNING_OVERHEAD "overhead"
#define WARNING_STOPPED "stopped"

/* Both strings are clean (see text_append_clean). */
struct note {
    char *key, *text;
};

typedef ARRAY(struct note) note_list;

/* Replaces a note with the same key. */
void notes_set(note_list *notes, const char *key, const char *text);

/* The text, or NULL. */
const char *notes_find(const note_list *notes, const char *key);
void notes_free(note_list *notes);

/* A batch that was made of several: to fit --max-size, or else for a rollup. */
struct coarse_slice {
    uint64_t begin, until;
    bool is_rollup;
};

/* The numbers are part of the workdir format. */
enum annotation_kind {
    ANNOTATION_GAP,     /* no recorder ran. It is a batch of its own, without rows */
    ANNOTATION_RESTART, /* another process became the service's main one */
    ANNOTATION_DEPLOY,  /* its main process began to run another build */
    ANNOTATION_KIND_COUNT,
};

static inline const char *annotation_kind_name(enum annotation_kind kind)
{
    return kind == ANNOTATION_GAP ? "gap" : kind == ANNOTATION_RESTART ? "restart" : "deploy";
}

struct annotation {
    uint64_t start, span;
    enum annotation_kind kind;
    char build_id[41]; /* of a deploy, in hexadecimal */
};

/* One host's part in a fleet's sums. NAN is what is not known. */
struct host_figures {
    char *host, *service;
    uint64_t recorded;                   /* the time for which it has data */
    uint64_t running, runnable, waiting; /* the last without idleness */
    uint64_t requests, p99;
    double cores_allowed, cores_peak; /* the second of its minutes */
    double least_headroom;            /* of its minutes */
};

struct recording {
    uint64_t start_utc;  /* nanoseconds since 1970 at time 0, or 0 if not known */
    uint64_t begin, end; /* the range that rows cover */
    note_list facts;
    note_list warnings;                   /* one line each: what is missing or lost, and the fix */
    ARRAY(struct coarse_slice) coarse;    /* in order, of the segments that were read */
    ARRAY(struct annotation) annotations; /* in the order in which they became known */
    ARRAY(struct host_figures) hosts;     /* of a fleet, if the reader was asked for them */
};

/* These replace an earlier note with the same key. */
void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void recording_warn(struct recording *recording, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void recording_unwarn(struct recording *recording, const char *key);

/* NULL if absent. */
const char *recording_fact(const struct recording *recording, const char *key);

/* Does nothing if it has that one already. */
void recording_annotate(struct recording *recording, struct annotation annotation);

bool recording_has_gap_at(const struct recording *recording, uint64_t start);

/* How much of the time between these two lies in gaps. */
uint64_t recording_gap_time(const struct recording *recording, uint64_t from, uint64_t to);

/* Numbers the minutes, hours or other periods of UTC, so that all hosts and files agree on them. */
static inline uint64_t period_of(uint64_t start_utc, uint64_t time, uint64_t length)
{
    return (start_utc + time) / length;
}

enum back_end {
    BACK_END_NONE, /* an import */
    BACK_END_OFF,
    BACK_END_SWITCHES,
    BACK_END_TRACEPOINTS,
    BACK_END_BPF,
    BACK_END_OTHER, /* such as several inputs with different ones */
};

/* What followed the scheduler, as FACT_SCHED says. */
enum back_end recording_back_end(const struct recording *recording);
void recording_set_back_end(struct recording *recording, enum back_end back_end);

/* False if it does not say, as no import does. */
bool recording_overhead(const struct recording *recording, double *percent, uint64_t *clock_hz);

static inline bool recording_has_length(const struct recording *recording)
{
    const char *unordered = recording_fact(recording, FACT_UNORDERED);
    return !unordered || !strcmp(unordered, UNORDERED_WAITS);
}

static inline bool recording_ran_to_end(const struct recording *recording)
{
    return !strcmp(recording_fact(recording, FACT_COMMAND) ?: "", COMMAND_EXITED);
}

void recording_free(struct recording *recording);
