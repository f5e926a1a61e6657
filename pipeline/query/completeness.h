/* Whether a recording is complete, which --fail-over and figures per operation require. */
#pragma once

#include "profile.h"

/*
 * If part of `range` is missing from the input, notes why in the profile.
 * `has_lost_rows`: some of the range stands under [lost]. `requests_end`: where its last row of
 * requests ends, or 0. Also sets the profile's `request_window`.
 */
void completeness_note(struct profile *profile, const struct recording *input,
                       const struct selection *selection, struct time_range range,
                       bool has_lost_rows, uint64_t requests_end);

/* What is missing, or NULL if nothing is. */
const char *profile_missing(const struct profile *profile);

/* The same, but a range that only cuts a merged slice lacks nothing. */
bool profile_lacks_records(const struct profile *profile);
