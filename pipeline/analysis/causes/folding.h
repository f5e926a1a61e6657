/*
 * What a picture makes of stacks. Idle time stands apart. Unless all frames are wanted, start-up
 * frames are left out, kernel work stands on one frame, and a wait ends in one frame that says what
 * happened, such as "fsync [disk]".
 */
#pragma once

#include "query/call_tree.h"

/* Borrows the profile, which must have the causes. */
struct folding folding_of(const struct profile *profile, bool keeps_all_frames);
void folding_free(struct folding *folding);

/* Whether there is so little but idle time that a picture has to show that. */
bool profile_is_only_idle(const struct profile *profile);
