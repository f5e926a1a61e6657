#include "time_range.h"

#include "base/units.h"

static uint64_t since_start(struct moment moment, const struct recording *recording, uint64_t unset)
{
    if (moment.kind == MOMENT_UNSET)
        return unset;
    return excess(moment.nanoseconds, moment.kind == MOMENT_UTC ? recording->start_utc : 0);
}

struct error *time_range_resolve(struct moment from, struct moment to,
                                 const struct recording *recording, struct time_range *range)
{
    bool has_range = from.kind != MOMENT_UNSET || to.kind != MOMENT_UNSET;
    if (has_range && recording_fact(recording, FACT_HOSTS))
        from = to = (struct moment){0};
    if (has_range && recording_fact(recording, FACT_UNORDERED))
        return error_new(ERROR_USAGE, "this input does not say when its stacks were taken, so "
                                      "--from and --to cannot select from it; leave them out");
    if (!recording->start_utc && (from.kind == MOMENT_UTC || to.kind == MOMENT_UTC))
        return error_new(ERROR_USAGE, "this recording does not know its time of day; give --from "
                                      "and --to as times since its start, such as 2.5s");
    range->from = since_start(from, recording, 0);
    range->to = since_start(to, recording, UINT64_MAX);
    return NULL;
}
