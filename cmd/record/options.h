/* The command line of `latmap record`. */
#pragma once

#include <argp.h>

#include "collect/recorder.h"
#include "query/selection.h"
#include "remote/address.h"
#include "render/metrics/address.h"

struct snapshot_request {
    uint64_t window;                     /* 0 for an ordinary recording */
    uint64_t limits[EPISODE_KIND_COUNT]; /* 0 for a kind that does not trigger */
    uint64_t request_limit;              /* the same */
    ARRAY(const char *) symbols;
    struct selection selection;
    const char *selecting_flag, *wait_selecting_flag; /* one that was given, for messages */
};

struct record_request {
    struct recorder_options recorder;
    struct snapshot_request snapshot;
    const char *output;
    uint64_t max_size; /* in bytes; 0 for no limit */
    bool folded, names_output;
    bool is_top; /* a flight recorder with a screen, whose selection is the snapshot's */
    number_list pids;
    const char *cgroup, *service, *program;
    struct labels labels;
    struct metrics_address metrics;
    struct address push; /* all zeroes without --push */
    bool whole_system, no_children;
    int cpu;          /* -1 for any */
    const char *user; /* who runs the command, or NULL */
    char **command;   /* or NULL */
};

/* The flags of the flight recorder. Its input is the whole `struct record_request`. */
extern const struct argp snapshot_parser;
void snapshot_request_free(struct snapshot_request *request);

/* Its input is a request, which starts out as the next gives it. */
extern const struct argp record_parser;
struct record_request record_request_defaults(void);

void record_request_free(struct record_request *request);

static inline bool record_request_streams(const struct record_request *request)
{
    return !strcmp(request->output, "-");
}
