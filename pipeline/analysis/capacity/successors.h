/* A restart gives a service new threads in the old ones' places, which are not more threads. */
#pragma once

#include "load_log.h"
#include "occupancy.h"

/*
 * Adds each such thread to the first in its place, and leaves it without time. Both arrays are by
 * thread_id.
 */
void successors_join(const struct profile *profile, struct logged_thread *threads,
                     struct occupancy *occupancies);
