/* Cuts a live recording into windows, and makes a profile of each in bounded memory. */
#pragma once

#include "query/profile.h"

struct live_window_options {
    const struct selection *selection; /* its times are ignored */
    const struct analysis_ops *const *analyses;
    uint64_t length; /* less if threads or stacks come by the thousand */
    /*
     * Rows of requests come REQUESTS_DELAY late, and a profile normally waits for them. A prompt
     * one waits for one batch, the first for none, and has the requests of that much earlier.
     */
    bool is_prompt;
    /* Called in a flush, and takes the profile. Its analyses must not use the selection later. */
    void (*take)(void *context, struct profile *profile);
    void *context;
};

struct live_windows;

/* Borrows what its arguments point to. */
struct live_windows *live_windows_new(const struct catalog *catalog,
                                      const struct recording *recording,
                                      struct live_window_options options);

struct sink *live_windows_sink(struct live_windows *windows);

/* After the last flush: delivers what there is, if the recording was too short for any window. */
MUST_CHECK struct error *live_windows_finish(struct live_windows *windows);

void live_windows_free(struct live_windows *windows);
