/* Words for what slow requests spend their time on. */
#pragma once

#include "analysis/requests/tail.h"
#include "base/buffer.h"

/* "rare_path > spin", or for other kinds of cause "[run queue]" and the like. */
void append_cause_place(struct buffer *into, const struct profile *profile,
                        const struct tail_cause *cause);

/* "worker in commit > unlock", or the name alone if its stack is the kernel's. */
void append_waker(struct buffer *into, const struct profile *profile, string_id name, path_id path);

/* "running", or a wait's label, with its waker if that is a thread. */
void append_cause_state(struct buffer *into, const struct profile *profile,
                        const struct tail_cause *cause);

/* "A typical request takes 0.210 ms. The slowest 1% take 41.0 ms; ...". The caller frees it. */
char *phrase_tail(const struct profile *profile, const struct tail *tail);

/* Why the profile has no requests, as a clause. Borrowed. */
const char *why_no_requests(const struct profile *profile);

/* Each of these is NULL if there is nothing to say. The caller frees them. */
char *phrase_latencies(const struct listener_sums *sums);
char *phrase_untimed(const struct listener_sums *sums);
char *phrase_sampled(const struct listener_sums *sums);

struct analysis;

/* Its count, rate, p50 and p99, without a full stop. The caller frees it. */
char *phrase_listener(const struct analysis *analysis, const struct listener_sums *listener);

/* That of the headline: the busiest, or for a fleet with several, all of them. */
const struct listener_sums *leading_listener(const struct analysis *analysis);
