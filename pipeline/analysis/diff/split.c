#include "split.h"

#include "query/moments.h"
#include "store/reader.h"

static const struct annotation *last_of(const struct recording *recording,
                                        enum annotation_kind kind, struct time_range range)
{
    const struct annotation *last = NULL;
    ARRAY_FOR_EACH (event, &recording->annotations)
        if (event->kind == kind && range.from < event->start && event->start < range.to &&
            (!last || event->start > last->start))
            last = event;
    return last;
}

/* A merged slice cannot be cut, and would bring each side some of the other's stacks. */
static struct time_range slice_around(const char *path, uint64_t time)
{
    CLEANUP(recording_free) struct recording outline = {0};
    error_free(store_read_outline(path, time, &outline));
    ARRAY_FOR_EACH (slice, &outline.coarse)
        if (slice->begin < time && time < slice->until)
            return (struct time_range){slice->begin, slice->until};
    return (struct time_range){time, time};
}

static struct moment since_start(uint64_t time)
{
    return (struct moment){MOMENT_SINCE_START, time};
}

static void name_sides(struct split *split, const char *path, const char *what)
{
    split->names[BEFORE] = string_format("%s before %s", path, what);
    split->names[AFTER] = string_format("%s after %s", path, what);
}

static struct error *split_workdir(const char *path, const struct recording *outline,
                                   struct moment at, struct split *split)
{
    struct time_range range, after;
    TRY(time_range_resolve(split->from[BEFORE], split->to[AFTER], outline, &range));
    TRY(time_range_resolve(at, at, outline, &after));
    range =
        (struct time_range){greater(range.from, outline->begin), lesser(range.to, outline->end)};
    const struct annotation *event = NULL;
    if (at.kind == MOMENT_UNSET) {
        event = last_of(outline, ANNOTATION_DEPLOY, range)
                    ?: last_of(outline, ANNOTATION_RESTART, range);
        if (!event)
            return error_new(ERROR_USAGE,
                             "%s has no deploy or restart%s; say where to cut it with --at TIME, "
                             "or give two recordings: latmap diff BEFORE AFTER",
                             path, outline->annotations.count ? " in this range" : "");
    }
    uint64_t time = event ? event->start : after.from;
    if (time <= range.from || time >= range.to) {
        AUTO_FREE char *from = phrase_moment(outline, range.from);
        AUTO_FREE char *to = phrase_moment(outline, range.to);
        return error_new(ERROR_USAGE, "--at leaves one side empty; give a time between %s and %s",
                         from, to);
    }
    /* Still earlier, it ran yet another build. */
    const struct annotation *earlier =
        last_of(outline, ANNOTATION_DEPLOY, (struct time_range){range.from, time});
    if (event && earlier && split->from[BEFORE].kind == MOMENT_UNSET)
        split->from[BEFORE] = since_start(slice_around(path, earlier->start).to);
    struct time_range cut = slice_around(path, time);
    split->to[BEFORE] = since_start(cut.from);
    split->from[AFTER] = since_start(cut.to);
    AUTO_FREE char *when = phrase_moment(outline, time);
    AUTO_FREE char *what =
        event ? string_format("the %s at %s", annotation_kind_name(event->kind), when)
              : string_copy(when);
    name_sides(split, path, what);
    return NULL;
}

struct error *split_find(const char *path, struct moment from, struct moment at, struct moment to,
                         struct split *split)
{
    *split = (struct split){{from, at}, {at, to}};
    CLEANUP(recording_free) struct recording outline = {0};
    CLEANUP(error_cleanup)
    struct error *no_outline = store_read_outline(path, UINT64_MAX, &outline);
    if (!no_outline)
        return split_workdir(path, &outline, at, split);
    if (at.kind == MOMENT_UNSET)
        return error_new(ERROR_USAGE,
                         "diff takes two inputs, or one with --at TIME, or a workdir that has a "
                         "deploy or a restart; '%s' is no workdir that can be read",
                         path);
    name_sides(split, path, at.text);
    return NULL;
}

void split_free(struct split *split)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(split->names[side]);
}
