/* The recorder's own walk, for a thread that the BPF program has not seen because it sleeps. */
#pragma once

#include "runtime.h"

/* Replaces `pieces` with what the BPF program would have sent. Call it under remote_run. */
void sleeper_walk(struct runtime *runtime, const struct raw_stack *raw, struct buffer *pieces);
