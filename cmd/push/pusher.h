/* Sends a store the minutes of a workdir that it lacks. */
#pragma once

#include "model/labels.h"
#include "remote/address.h"

/* By then a recorder has written all that belongs to a moment: its requests, and its waits' stacks.
 */
#define SETTLING_TIME (5 * SECOND)

/* Times are nanoseconds since 1970. */
struct push_job {
    const char *path;
    const struct address *address;
    const struct labels *labels; /* in place of the recording's own of those keys */
    uint64_t from, until;        /* no time outside is sent */
};

struct push_result {
    uint64_t sent, present, too_old; /* minutes, or parts of one */
    uint64_t begin, reached;         /* of the workdir, and how far the store now has it */
};

MUST_CHECK struct error *push_workdir(const struct push_job *job, struct push_result *result);

/* For minutes that a store has refused for their age. The caller frees it. */
char *phrase_too_old(const struct address *address, uint64_t minutes);
