#include "annotations.h"

#include "moments.h"

static int compare_annotations(const void *left, const void *right)
{
    const struct annotation *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->kind, b->kind);
}

void annotations_note(const struct recording *recording, struct time_range range,
                      bool is_first_input, struct recording *notes)
{
    range.from = greater(range.from, recording->begin);
    notes->annotations.count = 0;
    size_t gaps = 0;
    const struct annotation *longest = NULL;
    ARRAY_FOR_EACH (annotation, &recording->annotations) {
        if (annotation->start >= range.to ||
            annotation->start + greater(annotation->span, 1) <= range.from)
            continue;
        if (is_first_input)
            ARRAY_PUSH(&notes->annotations, *annotation);
        gaps += annotation->kind == ANNOTATION_GAP;
        if (annotation->kind == ANNOTATION_GAP && (!longest || annotation->span > longest->span))
            longest = annotation;
    }
    ARRAY_SORT(&notes->annotations, compare_annotations);
    if (!longest)
        return;
    AUTO_FREE char *which =
        gaps > 1 ? string_format("%zu gaps, the longest", gaps) : string_copy("a gap");
    AUTO_FREE char *from = phrase_moment(recording, longest->start);
    AUTO_FREE char *to = phrase_moment(recording, longest->start + longest->span);
    AUTO_FREE char *text = string_format(
        "no recorder ran for %.1f s, in %s from %s to %s; that time is unknown, and is left out of "
        "totals and rates",
        (double)recording_gap_time(recording, range.from, range.to) / SECOND, which, from, to);
    recording_warn(notes, text, "%s", text);
}
