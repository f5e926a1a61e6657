#include "recording.h"

#include <math.h>

#include "base/text.h"

#define SEARCHED_ANNOTATIONS 4096

static struct note *find_note(const note_list *notes, const char *key)
{
    ARRAY_FOR_EACH (note, notes)
        if (!strcmp(note->key, key))
            return note;
    return NULL;
}

void notes_set(note_list *notes, const char *key, const char *text)
{
    AUTO_FREE char *clean_key = text_clean_copy(key);
    struct note *note = find_note(notes, clean_key);
    if (note) {
        free(note->text);
        note->text = text_clean_copy(text);
    } else {
        ARRAY_PUSH(notes, {TAKE(clean_key), text_clean_copy(text)});
    }
}

void notes_free(note_list *notes)
{
    ARRAY_FOR_EACH (note, notes) {
        free(note->key);
        free(note->text);
    }
    ARRAY_FREE(notes);
}

void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    notes_set(&recording->facts, key, text);
}

void recording_warn(struct recording *recording, const char *key, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(format);
    notes_set(&recording->warnings, key, text);
}

void recording_unwarn(struct recording *recording, const char *key)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (note, &recording->warnings) {
        if (strcmp(note->key, key) != 0) {
            recording->warnings.items[kept++] = *note;
        } else {
            free(note->key);
            free(note->text);
        }
    }
    recording->warnings.count = kept;
}

const char *notes_find(const note_list *notes, const char *key)
{
    const struct note *note = find_note(notes, key);
    return note ? note->text : NULL;
}

const char *recording_fact(const struct recording *recording, const char *key)
{
    return notes_find(&recording->facts, key);
}

static bool has_annotation(const struct recording *recording, enum annotation_kind kind,
                           uint64_t start)
{
    /* They are all but in order, so the search is short. */
    for (size_t i = recording->annotations.count, seen = 0; i-- && seen < SEARCHED_ANNOTATIONS;
         seen++) {
        const struct annotation *known = &recording->annotations.items[i];
        if (known->kind == kind && known->start == start)
            return true;
        if (known->start + HOUR < start)
            break;
    }
    return false;
}

void recording_annotate(struct recording *recording, struct annotation annotation)
{
    if (!has_annotation(recording, annotation.kind, annotation.start))
        ARRAY_PUSH(&recording->annotations, annotation);
}

bool recording_has_gap_at(const struct recording *recording, uint64_t start)
{
    return has_annotation(recording, ANNOTATION_GAP, start);
}

uint64_t recording_gap_time(const struct recording *recording, uint64_t from, uint64_t to)
{
    uint64_t sum = 0;
    ARRAY_FOR_EACH (gap, &recording->annotations)
        if (gap->kind == ANNOTATION_GAP)
            sum += excess(lesser(gap->start + gap->span, to), greater(gap->start, from));
    return lesser(sum, excess(to, from));
}

static const char *const back_end_names[] = {
    [BACK_END_OFF] = "off",
    [BACK_END_SWITCHES] = "switches",
    [BACK_END_TRACEPOINTS] = "tracepoints",
    [BACK_END_BPF] = "bpf",
};

enum back_end recording_back_end(const struct recording *recording)
{
    const char *name = recording_fact(recording, FACT_SCHED);
    if (!name)
        return BACK_END_NONE;
    enum back_end back_end = BACK_END_OFF;
    while (back_end < BACK_END_OTHER && strcmp(name, back_end_names[back_end]) != 0)
        back_end++;
    return back_end;
}

void recording_set_back_end(struct recording *recording, enum back_end back_end)
{
    recording_set_fact(recording, FACT_SCHED, "%s", back_end_names[back_end]);
}

bool recording_overhead(const struct recording *recording, double *percent, uint64_t *clock_hz)
{
    const char *cost = recording_fact(recording, FACT_OVERHEAD);
    const char *rate = recording_fact(recording, FACT_CLOCK_RATE);
    if (!cost || !rate)
        return false;
    char *rest;
    *percent = strtod(cost, &rest);
    return rest > cost && !*rest && isfinite(*percent) && *percent >= 0 &&
           text_to_number(rate, clock_hz);
}

void recording_free(struct recording *recording)
{
    notes_free(&recording->facts);
    notes_free(&recording->warnings);
    ARRAY_FREE(&recording->coarse);
    ARRAY_FREE(&recording->annotations);
    ARRAY_FOR_EACH (host, &recording->hosts) {
        free(host->host);
        free(host->service);
    }
    ARRAY_FREE(&recording->hosts);
}
