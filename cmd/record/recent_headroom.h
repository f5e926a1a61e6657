/* The headroom of a live recording's latest ten seconds, as a report of that range gives it. */
#pragma once

#include "live_windows.h"
#include "render/metrics/metrics.h"

/* Borrows its arguments. The windows keep `estimate` up to date. */
struct live_windows *recent_headroom_new(const struct catalog *catalog,
                                         const struct recording *recording,
                                         const struct selection *selection,
                                         struct headroom_estimate *estimate);
