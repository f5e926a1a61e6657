/* What `latmap top` adds to a flight recorder: a look at each second. */
#pragma once

#include "outputs.h"

struct live_view;

/*
 * Borrows its arguments, and joins the outputs: open it before the first row, and close it after
 * the last. While it has the terminal, messages go to its last line.
 */
MUST_CHECK struct error *live_view_open(struct record_outputs *outputs,
                                        const struct catalog *catalog, struct live_view **view);

/* Becomes readable when a key is pressed; -1 for plain text, and for a NULL view. */
int live_view_descriptor(const struct live_view *view);

/* Waits for a pipe's reader only if `is_last`, and then briefly. */
MUST_CHECK struct error *live_view_work(struct live_view *view, bool is_last);

/* Whether the user has quit, or the pipe's reader has. */
bool live_view_is_over(const struct live_view *view);

/* Leaves the last screen, and the messages, in the terminal's history. Takes NULL. */
void live_view_close(struct live_view *view);
