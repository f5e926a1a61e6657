/* Time by source line, which a profile's paths have merged. Idle time is left out. */
#pragma once

#include "query/profile.h"

extern const struct analysis_ops line_times_analysis;

/* The time of the stacks that pass through a frame; 0 if it has no line, or without the analysis.
 */
uint64_t time_at_line(const struct profile *profile, frame_id frame);
