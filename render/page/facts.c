#include "analysis/causes/folding.h"
#include "base/text.h"
#include "content.h"
#include "render/common/locations.h"
#include "render/common/palette.h"
#include "render/common/wording.h"
#include "render/json/profile_parts.h"
#include "render/report/headline.h"

/* Catalogs allow far longer ones, of which a few hundred would fill the page. */
#define NAME_COLUMNS 1000

static void set_heading(json_object *facts, const struct page *page)
{
    const struct profile *profile = page->profile;
    const char *title = page->options->title ?: phrase_target(profile);
    AUTO_FREE char *clean = text_clean_copy(title);
    AUTO_FREE char *extent = phrase_extent(profile), *left_out = phrase_left_out(profile);
    AUTO_FREE char *trigger = phrase_trigger(profile);
    json_set(facts, "title", json_text(clean));
    json_set(facts, "target", json_text(page->options->title ? phrase_target(profile) : NULL));
    json_set(facts, "extent", json_text(extent));
    json_set(facts, "host", json_text(recording_fact(&profile->notes, FACT_HOST)));
    json_set(facts, "startUtcSeconds", json_integer(profile->window_utc / SECOND));
    json_object *notes = json_set_array(facts, "notes");
    if (trigger)
        json_push(notes, json_text(trigger));
    if (left_out)
        json_push(notes, json_text(left_out));
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        json_push(notes, json_text(warning->text));
}

static void set_finding(json_object *facts, const struct page *page)
{
    CLEANUP(headline_free) struct headline headline = picture_headline(page->profile);
    CLEANUP(table_free) struct table marks = headline_marks(&headline, &page->folding);
    json_set(facts, "finding", json_text(headline.sentence));
    json_object *names = json_set_array(facts, "marks");
    for (uint32_t i = 0; i < marks.count; i++) {
        const void *name = table_find(&page->names, table_at(&marks, i));
        if (name)
            json_push(names, json_integer(table_index(&page->names, name)));
    }
}

static void set_axes(json_object *facts, const struct profile *profile)
{
    const struct slices *slices = profile_slices(profile);
    json_set(facts, "mergedThreads", json_flag(slices->has_merged_threads));
    json_set(facts, "isFleet", json_flag(recording_fact(&profile->notes, FACT_HOSTS)));
    json_set(facts, "ofRequests", json_flag(view_is_of_requests(profile->view)));
    json_set(facts, "untimed", json_flag(profile->is_untimed));
    json_set(facts, "event", json_text(profile_event_name(profile)));
    json_set(facts, "hasTimeAxis", json_flag(profile_has_time_axis(profile)));
    json_set(facts, "approximate", json_flag(recording_fact(&profile->notes, FACT_APPROXIMATE)));
    json_set(facts, "lengthSlice", json_integer(slices->lengths.width));
    json_set(facts, "begin", json_integer(slices->stacks.begin));
    json_set(facts, "end", json_integer(slices->stacks.end));
    json_set(facts, "slice", json_integer(slices->stacks.width));
    json_set(facts, "cpuSlice", json_integer(slices->cpu.width));
    json_set(facts, "stateSlice", json_integer(slices->states.width));
    json_object *starts = json_set_array(facts, "classStarts");
    for (unsigned length_class = 0; length_class < LENGTH_CLASS_COUNT; length_class++)
        json_push(starts, json_integer(length_class_start(length_class)));
}

static void set_annotations(json_object *facts, const struct page *page)
{
    const struct recording *notes = &page->profile->notes;
    json_set(facts, "clockMs", json_integer(notes->start_utc / MILLISECOND));
    AUTO_FREE char *input = text_clean_copy(page->options->input ?: "DIR");
    json_set(facts, "input", json_text(notes->annotations.count ? input : NULL));
    json_object *list = json_set_array(facts, "annotations");
    ARRAY_FOR_EACH (annotation, &notes->annotations) {
        json_object *row = json_new_object();
        json_set(row, "kind", json_text(annotation_kind_name(annotation->kind)));
        json_set(row, "start", json_integer(annotation->start));
        json_set(row, "length", json_integer(annotation->span));
        json_set(row, "build", json_text(annotation->build_id));
        json_push_row(list, row);
    }
}

static void set_colours(json_object *facts, const struct profile *profile)
{
    static const char *const kinds[] = {
        [RATIO_CPI] = "cpi", [RATIO_CHOSEN] = "chosen", [RATIO_CLASSIC] = "classic"};
    AUTO_FREE char *name = phrase_ratio_name(profile);
    json_set(facts, "ratioKind", json_text(kinds[profile->ratio.kind]));
    json_set(facts, "ratioName", json_text(name));
    AUTO_FREE char *no_cpi = phrase_no_cpi(profile);
    json_set(facts, "noCpi", json_text(no_cpi));
    json_set(facts, "scaleCentre", json_rounded(scale_centre(profile), "%.17g"));
    json_set(facts, "scaleReach", json_number(SCALE_REACH));
    json_object *stops = json_set_array(facts, "scaleStops");
    for (int half = -2; half <= 2; half++)
        json_push(stops, json_colour(colour_on_scale(half / 2.0)));
    json_set_palette(facts);
}

static void set_kinds(json_object *facts)
{
    json_object *kinds = json_set_object(facts, "kinds");
    json_set(kinds, "user", json_integer(FRAME_USER));
    json_set(kinds, "kernel", json_integer(FRAME_KERNEL));
    json_set(kinds, "jit", json_integer(FRAME_JIT));
    json_set(kinds, "state", json_integer(NODE_STATE));
    json_set(kinds, "kernelWork", json_integer(NODE_KERNEL));
    json_set(kinds, "waker", json_integer(NODE_WAKER));
    json_set(kinds, "wakerFrame", json_integer(NODE_WAKER_FRAME));
    json_set(kinds, "group", json_integer(NODE_GROUP));
    json_set(kinds, "inlined", json_integer(FRAME_INLINED));
}

static void set_names(json_object *facts, const struct page *page)
{
    CLEANUP(buffer_free) struct buffer name = {0};
    json_set(facts, "rareName", json_text(RARE_STACKS));
    json_object *names = json_set_array(facts, "names");
    for (uint32_t i = 0; i < page->names.count; i++) {
        name.size = 0;
        append_fitted(&name, profile_text(page->profile, *(string_id *)table_at(&page->names, i)),
                      NAME_COLUMNS);
        json_push(names, json_text(buffer_text(&name)));
    }
}

static void set_locations(json_object *facts, const struct page *page)
{
    CLEANUP(table_free) struct table locations = locations_of(page->profile);
    CLEANUP(buffer_free) struct buffer text = {0};
    json_object *list = json_set_array(facts, "locations");
    for (uint32_t i = 0; i < page->names.count && locations.count; i++) {
        text.size = 0;
        append_location(&text, page->profile, &locations, *(string_id *)table_at(&page->names, i));
        json_push(list, json_text(buffer_text(&text)));
    }
}

static json_object *thread_json(const struct profile *profile, const struct profile_thread *thread)
{
    json_object *json = json_new_object();
    json_set(json, "tid", json_integer(thread->tid));
    json_set(json, "name",
             json_text(thread->comm ? profile_text(profile, thread->comm) : "[unnamed]"));
    return json;
}

static json_object *stall_json(const struct page *page, const struct page_stall *stall)
{
    const struct profile *profile = page->profile;
    const struct slices *slices = profile_slices(profile);
    const struct episode_row *episode = &stalls_at(&slices->stalls, stall->id)->episode;
    uint32_t cell = table_index(&slices->stacks.cells, stall->heaviest);
    json_object *json = json_new_object();
    json_set(json, "start", json_integer(episode->start));
    json_set(json, "length", json_integer(episode->length));
    json_set(json, "thread", json_integer(page->lane_of[episode->thread]));
    json_set(json, "busy", json_flag(episode->kind == EPISODE_BUSY));
    json_set(json, "idle", json_flag(page->tree.is_idle[cell]));
    json_set(json, "node", json_integer(page->tree.stack_ends[cell]));
    return json;
}

void page_append_facts(struct buffer *into, const struct page *page)
{
    AUTO_JSON json_object *facts = json_new_object();
    set_heading(facts, page);
    json_set(facts, "reversed", json_flag(page->options->reverse));
    json_set(facts, "allFrames", json_flag(page->options->all_frames));
    json_set(facts, "showsIdle",
             json_flag(page->options->show_idle || profile_is_only_idle(page->profile)));
    set_finding(facts, page);
    set_axes(facts, page->profile);
    set_annotations(facts, page);
    set_colours(facts, page->profile);
    set_kinds(facts);
    set_names(facts, page);
    set_locations(facts, page);
    page_set_request_facts(facts, page);
    json_object *threads = json_set_array(facts, "threads");
    ARRAY_FOR_EACH (id, &page->threads)
        json_push_row(threads, thread_json(page->profile, &page->profile->threads.items[*id]));
    json_object *stalls = json_set_array(facts, "stalls");
    for (uint32_t i = 0; i < page->stalls.count; i++)
        json_push_row(stalls, stall_json(page, table_at(&page->stalls, i)));
    json_append(into, facts, JSON_COMPACT);
    buffer_append_text(into, "\n");
}
