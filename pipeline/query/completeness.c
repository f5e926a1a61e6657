#include "completeness.h"

#include "base/text.h"

#define FACT_MISSING "missing"
#define CUT_SLICE "the range cuts the merged slice"

enum place {
    ANYWHERE,
    AT_THE_START,
    AT_THE_END,
    UNDER_LOST,
};

/* By a warning's key, or its first word. Workdirs store these keys, so they never change. */
static const struct {
    const char *key;
    enum place place;
} gaps[] = {
    {"incomplete", AT_THE_END}, {WARNING_LIVE, AT_THE_END}, {"cut", ANYWHERE},
    {"stopped", AT_THE_END},    {"dropped", AT_THE_START},  {"shortened", AT_THE_START},
    {"damage", ANYWHERE},       {"unreadable", ANYWHERE},   {"missed", ANYWHERE},
    {"throttled", ANYWHERE},    {"counts", ANYWHERE},       {"low", ANYWHERE},
    {WARNING_LOST, UNDER_LOST},
};

static bool cuts(uint64_t edge, const struct coarse_slice *slice)
{
    return slice->begin < edge && edge < slice->until;
}

void completeness_note(struct profile *profile, const struct recording *input,
                       const struct selection *selection, struct time_range range,
                       bool has_lost_rows, uint64_t requests_end)
{
    /* Rows of requests come late, so a recording that breaks off lacks the last of them. */
    uint64_t end = input->end,
             broken_end = requests_end
                              ? lesser(end, greater(requests_end, excess(end, REQUESTS_DELAY)))
                              : end;
    ARRAY_FOR_EACH (slice, &input->coarse)
        if (cuts(range.from, slice) || cuts(range.to, slice))
            recording_set_fact(&profile->notes, FACT_MISSING, CUT_SLICE " from %.9fs to %.9fs",
                               (double)slice->begin / 1e9, (double)slice->until / 1e9);
    bool is_whole = selection->from.kind == MOMENT_UNSET && selection->to.kind == MOMENT_UNSET;
    ARRAY_FOR_EACH (warning, &input->warnings) {
        for (size_t i = 0; i < COUNT_OF(gaps); i++) {
            if (!text_starts_with(warning->key, gaps[i].key))
                continue;
            const char *subject = warning->key + strlen(gaps[i].key);
            if (*subject && *subject != ' ')
                continue;
            end = gaps[i].place == AT_THE_END ? broken_end : end;
            bool is_in_range = true;
            if (gaps[i].place == AT_THE_START)
                is_in_range = range.from < input->begin;
            else if (gaps[i].place == AT_THE_END)
                is_in_range = range.to > broken_end;
            else if (gaps[i].place == UNDER_LOST && !*subject)
                is_in_range = is_whole || has_lost_rows;
            /* Otherwise the warning is about a perf.data, whose lost records leave no rows. */
            else if (gaps[i].place == UNDER_LOST &&
                     catalog_find_counter(profile->catalog, subject + 1))
                is_in_range = selection->event && has_lost_rows;
            if (is_in_range)
                recording_set_fact(&profile->notes, FACT_MISSING, "%s", warning->text);
        }
    }
    uint64_t from = greater(input->begin, range.from), to = lesser(end, range.to);
    profile->request_window =
        greater(profile->request_window, excess(to, from) - recording_gap_time(input, from, to));
}

const char *profile_missing(const struct profile *profile)
{
    return recording_fact(&profile->notes, FACT_MISSING);
}

bool profile_lacks_records(const struct profile *profile)
{
    return profile_missing(profile) && !text_starts_with(profile_missing(profile), CUT_SLICE);
}
