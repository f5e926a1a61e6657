/* What a profile says of the gaps, restarts and deploys in its range. */
#pragma once

#include "model/recording.h"
#include "model/time_range.h"

/* Warns of gaps. `notes` keeps the annotations, in order of time, only while it is of one input. */
void annotations_note(const struct recording *recording, struct time_range range,
                      bool is_first_input, struct recording *notes);
