/* What `latmap top` adds to a flight recorder: a look at its latest batches, each second. */
#pragma once

#include "flight_recorder.h"

struct live_view;

/* Borrows its arguments. While it has the terminal, messages go to its last line. */
MUST_CHECK struct error *live_view_open(const struct selection *selection,
                                        const struct recording *recording,
                                        struct flight_recorder *flight, struct live_view **view);

/* Becomes readable when a key is pressed; -1 for plain text, and for a NULL view. */
int live_view_descriptor(const struct live_view *view);

/* Never blocks on a pipe. `is_last` shows what has not been shown yet. */
MUST_CHECK struct error *live_view_work(struct live_view *view, bool has_requests, bool is_last);

/* Whether the user has quit, or the pipe's reader has. */
bool live_view_is_over(const struct live_view *view);

/* Leaves the last screen, and the messages, in the terminal's history. Takes NULL. */
void live_view_close(struct live_view *view);
