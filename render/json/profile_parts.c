#include "profile_parts.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

json_object *json_name(const struct profile *profile, string_id name)
{
    return name ? json_text(profile_text(profile, name)) : NULL;
}

json_object *json_colour(colour fill)
{
    char text[16];
    snprintf(text, sizeof(text), "#%06x", fill);
    return json_text(text);
}

json_object *json_time(const struct profile *profile, uint64_t weight)
{
    return profile->is_untimed ? NULL : json_milliseconds(weight);
}

struct decimal decimal_samples(uint64_t weight)
{
    if (weight % UNTIMED_SAMPLE_WEIGHT)
        return decimal_of(weight / UNTIMED_SAMPLE_WEIGHT, weight % UNTIMED_SAMPLE_WEIGHT, 3);
    struct decimal whole;
    snprintf(whole.text, sizeof(whole.text), "%" PRIu64, weight / UNTIMED_SAMPLE_WEIGHT);
    return whole;
}

void json_set_states(json_object *object, const struct profile *profile,
                     const uint64_t time[STATE_COUNT])
{
    if (profile->is_untimed)
        json_set(object, "ms", NULL);
    json_object *states = json_set_object(object, profile->is_untimed ? "samples" : "ms");
    for (enum state state = 0; state < STATE_COUNT; state++)
        json_set(states, state_name(state),
                 json_decimal(profile->is_untimed ? decimal_samples(time[state])
                                                  : decimal_milliseconds(time[state])));
}

/* NULL if no frame is inlined. */
static json_object *inlined_indexes(const struct paths *paths, path_id id, size_t depth)
{
    number_list found = {0};
    for (; depth--; id = paths_at(paths, id)->key.caller)
        if (paths_at(paths, id)->kind == FRAME_INLINED)
            ARRAY_PUSH(&found, (uint32_t)depth);
    json_object *indexes = found.count ? json_new_array() : NULL;
    while (found.count)
        json_push(indexes, json_integer(found.items[--found.count]));
    ARRAY_FREE(&found);
    return indexes;
}

void json_set_frames(json_object *object, const struct profile *profile, path_id path)
{
    name_list names = {0};
    paths_names(&profile->paths, path, &names);
    json_object *frames = json_set_array(object, "frames");
    ARRAY_FOR_EACH (name, &names)
        json_push(frames, json_text(profile_text(profile, *name)));
    json_object *inlined = inlined_indexes(&profile->paths, path, names.count);
    if (inlined)
        json_set(object, "inlined", inlined);
    ARRAY_FREE(&names);
}

/* Keeps the frames that `path` shares, and lists its others. A caller has the lower id. */
static void keep_shared_frames(struct printed_stack *stack, const struct paths *paths, path_id path)
{
    for (;; path = paths_at(paths, path)->key.caller) {
        while (stack->frames.items[stack->frames.count - 1].path > path)
            stack->frames.count--;
        if (stack->frames.items[stack->frames.count - 1].path == path)
            break;
        ARRAY_PUSH(&stack->new_frames, path);
    }
    stack->text.size = stack->frames.items[stack->frames.count - 1].end;
}

void json_stream_frames(struct json_stream *stream, const struct profile *profile, path_id path)
{
    struct printed_stack *stack = &stream->last_stack;
    ARRAY_EXTEND(&stack->frames, 1); /* for PATH_EMPTY */
    keep_shared_frames(stack, &profile->paths, path);
    uint32_t inlined_count = stack->frames.items[stack->frames.count - 1].inlined_count;
    while (stack->new_frames.count) {
        path_id id = stack->new_frames.items[--stack->new_frames.count];
        const struct path *frame = paths_at(&profile->paths, id);
        if (stack->text.size)
            buffer_append_text(&stack->text, stream->style == JSON_COMPACT ? "," : ", ");
        json_stream_print_name(stream, &stack->text, profile->catalog, frame->key.name);
        inlined_count += frame->kind == FRAME_INLINED;
        ARRAY_PUSH(&stack->frames, {id, inlined_count, stack->text.size});
    }
    json_stream_open_array(stream, "frames");
    json_stream_printed(stream, &stack->text);
    json_stream_close_array(stream);
    if (inlined_count)
        json_stream_value(stream, "inlined",
                          inlined_indexes(&profile->paths, path, stack->frames.count - 1));
}

json_object *json_set_event(json_object *object, const struct profile *profile)
{
    if (!profile->event)
        return NULL;
    uint64_t count = time_sum(profile->time);
    json_object *event = json_set_object(object, "event");
    json_set(event, "name", json_text(profile_event_name(profile)));
    json_set(event, "unit", json_text(profile->is_untimed ? "count" : "ns"));
    json_set(event, "count", json_integer(count));
    json_set(event, "samples", json_integer(profile->events[profile->event].samples));
    json_set(event, "left_out", json_integer(profile->left_out));
    json_set(event, "unattributed", json_integer(profile->unattributed));
    json_set(event, "per_second",
             json_number(profile_has_rates(profile)
                             ? (double)count * SECOND / (double)profile->window
                             : NAN));
    return event;
}

void json_set_warnings(json_object *object, const struct profile *profile)
{
    json_object *warnings = json_set_array(object, "warnings");
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        json_push(warnings, json_text(warning->text));
}

void json_set_notes(json_object *object, const struct profile *profile)
{
    const struct profile *timed = profile_timed(profile);
    if (timed->view)
        json_set(object, "view", json_text(timed->view->time_name));
    uint64_t least;
    if (text_to_number(recording_fact(&timed->notes, FACT_LEAST_LATENCY) ?: "", &least))
        json_set(object, "slower_than_ms", json_time(timed, least));
    json_set(object, "window_ms",
             recording_has_length(&timed->notes) ? json_time(timed, timed->window) : NULL);
    json_set(object, "left_out_ms", json_time(timed, timed->left_out));
    if (timed->is_untimed)
        json_set(object, "left_out_samples", json_decimal(decimal_samples(timed->left_out)));
    json_set_warnings(object, profile);
}

void json_set_palette(json_object *object)
{
    json_object *states = json_set_array(object, "states");
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++) {
        json_object *paint = json_new_object();
        json_set(paint, "name", json_text(tree_state_name(state)));
        json_set(paint, "fill", json_colour(colour_of_state(state)));
        json_push(states, paint);
    }
    json_object *fills = json_set_array(object, "kindFills");
    for (uint32_t kind = 0; kind < NODE_KIND_COUNT; kind++)
        json_push(fills, json_colour(colour_of_kind(kind)));
}
