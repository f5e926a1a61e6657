#include "recent_headroom.h"

#include "analysis/capacity/headroom.h"
#include "analysis/capacity/load_log.h"
#include "analysis/runtimes/runtime_sums.h"

#define WINDOW_LENGTH (10 * SECOND)
#define SHORTEST_WINDOW (2 * SECOND) /* that is evidence enough */

#define UNKNOWN_HEADROOM ((struct headroom_estimate){NAN, NAN, NAN})

static void take_window(void *context, struct profile *profile)
{
    struct headroom_estimate *estimate = context;
    struct capacity *capacity = profile->window < SHORTEST_WINDOW ? NULL : capacity_new(profile);
    *estimate = UNKNOWN_HEADROOM;
    if (capacity) {
        struct headroom *headroom = headroom_new(profile, capacity);
        *estimate = (struct headroom_estimate){headroom->factor, headroom->low, headroom->high};
        headroom_free(headroom);
    }
    capacity_free(capacity);
    profile_free(profile);
}

struct live_windows *recent_headroom_new(const struct catalog *catalog,
                                         const struct recording *recording,
                                         const struct selection *selection,
                                         struct headroom_estimate *estimate)
{
    static const struct analysis_ops *const analyses[] = {&load_log_analysis,
                                                          &runtime_sums_analysis, NULL};
    *estimate = UNKNOWN_HEADROOM;
    return live_windows_new(catalog, recording,
                            (struct live_window_options){selection, analyses, WINDOW_LENGTH,
                                                         .take = take_window, .context = estimate});
}
