/*
 * Keeps the recorder's priority level with its competition. Beside hundreds of busy threads an
 * ordinary one would not get the work done, and late work is lost records. Beside a single one, a
 * high one would stall the target whenever symbols load.
 */
#pragma once

#include <stddef.h>

struct fair_share;

/*
 * Looks after the calling thread. NULL, and no change, without the privilege or if the user has
 * chosen a niceness.
 */
struct fair_share *fair_share_start(size_t cpus);

/* For a calling thread whose work is always brief. */
void fair_share_put_first(void);

void fair_share_stop(struct fair_share *share);
