/* Saves an excerpt of the backlog as a workdir, on a thread of its own. */
#pragma once

#include <pthread.h>

#include "backlog.h"

#define WARNING_SHORTENED "shortened"

struct snapshot {
    /* The caller sets these. */
    int directory; /* see snapshot_dir.h; borrowed */
    uint32_t number;
    uint64_t size_limit; /* for all the snapshots there, or 0 */
    uint64_t moment;     /* a snapshot that is cut to that limit still holds this */
    excerpt batches;
    excerpt later; /* the batches that follow, which hold its last requests; may be empty */
    struct recording recording; /* its range is set by saving */
    uint64_t reserve;           /* of the disk, which it must leave free; only with a limit */

    /* The outcome. */
    struct error *failure;
    uint64_t bytes;
    unsigned removed; /* older snapshots that made room for it */

    pthread_t saver;
    bool is_saving;
};

/* Takes the clock and the notes of the live recording, apart from those on its whole length. */
void snapshot_copy_notes(struct snapshot *snapshot, const struct recording *live);

/* After this, leave it alone until snapshot_is_over says so. */
void snapshot_start(struct snapshot *snapshot);
bool snapshot_is_over(struct snapshot *snapshot, bool waits);

/* Waits for it first. */
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(snapshot)
