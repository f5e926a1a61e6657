#include "resolution.h"

#include "moments.h"

#include "base/buffer.h"

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

static void note_edge(struct buffer *text, const char *flag, uint64_t edge,
                      const struct coarse_slice *slice)
{
    if (slice->begin < edge && edge < slice->until)
        buffer_printf(text, "; %s cuts the slice from %.1f s to %.1f s, so its part is an estimate",
                      flag, seconds(slice->begin), seconds(slice->until));
}

static const char *phrase_thinning(uint64_t longest)
{
    return longest > MINUTE / 2 ? ", and where stacks were many, the rare ones are a sample" : "";
}

void resolution_note(const struct recording *recording, struct time_range range,
                     struct recording *notes)
{
    /* A store has nothing finer, and its reader says where it has widened a range. */
    if (recording_fact(recording, FACT_HOSTS))
        return;
    CLEANUP(buffer_free) struct buffer edges = {0};
    uint64_t longest = 0, until = 0, longest_in_rollups = 0;
    ARRAY_FOR_EACH (slice, &recording->coarse) {
        if (slice->until <= range.from || slice->begin >= range.to)
            continue;
        if (slice->is_rollup) {
            longest_in_rollups = greater(longest_in_rollups, slice->until - slice->begin);
            continue;
        }
        until = slice->until;
        longest = greater(longest, until - slice->begin);
        note_edge(&edges, "--from", range.from, slice);
        note_edge(&edges, "--to", range.to, slice);
    }
    if (longest_in_rollups) {
        AUTO_FREE char *text = string_format(
            "this long range was read from rollups: totals are exact, time has a resolution of "
            "%s%s; a shorter range, or --no-rollups, has all that was kept",
            longest_in_rollups < 2 * MINUTE ? "a minute" : "10 minutes or more",
            phrase_thinning(MINUTE));
        recording_warn(notes, text, "%s", text);
    }
    if (!longest || (longest <= longest_in_rollups && !edges.size))
        return;
    AUTO_FREE char *end = phrase_moment(recording, until);
    AUTO_FREE char *text =
        string_format("to fit --max-size, time before %s has a resolution of up to %.1f s%s%s", end,
                      seconds(longest), phrase_thinning(longest),
                      edges.size ? buffer_text(&edges) : "; its totals are exact");
    recording_warn(notes, text, "%s", text);
}
