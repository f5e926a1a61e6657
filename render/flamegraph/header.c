#include "header.h"

#include <math.h>
#include <stdio.h>

#include "pen.h"
#include "render/common/wording.h"

#define BAR_HEIGHT 10
#define SCALE_STEPS 33
#define SCALE_STEP_WIDTH 6

static void put_facts(struct pen *pen, bool with_target)
{
    const struct profile *profile = pen->layout->profile;
    const char *host = recording_fact(&profile->notes, FACT_HOST);
    AUTO_FREE char *extent = phrase_extent(profile);
    CLEANUP(buffer_free) struct buffer facts = {0};
    if (with_target)
        buffer_printf(&facts, "%s · ", phrase_target(profile));
    buffer_append_text(&facts, extent);
    if (host)
        buffer_printf(&facts, " · %s", host);
    time_t start = (time_t)(profile->window_utc / SECOND);
    struct tm calendar;
    char date[40];
    if (start && gmtime_r(&start, &calendar) && strftime(date, sizeof(date), "%F %T", &calendar))
        buffer_printf(&facts, " · %s UTC", date);
    put_paragraph(pen, TEXT_MUTED, buffer_text(&facts));
    AUTO_FREE char *trigger = phrase_trigger(profile);
    if (trigger)
        put_paragraph(pen, TEXT_PLAIN, trigger);
}

static void put_states(struct pen *pen)
{
    struct layout *layout = pen->layout;
    const struct profile *profile = layout->profile;
    struct layout whole = *layout;
    whole.hides_idle = false;
    struct placed_frame bar = {NODE_ROOT, MARGIN, pen->baseline + 11, line_width(pen)};
    struct box bands[TREE_STATE_COUNT];
    layout->bar_boxes = layout_bands(&whole, &bar, bands);
    for (size_t i = 0; i < layout->bar_boxes; i++) {
        bands[i].height = BAR_HEIGHT;
        ARRAY_PUSH(&layout->boxes, bands[i]);
    }
    pen->baseline = bar.y + BAR_HEIGHT - 2;
    new_line(pen);
    struct node_sums sums = layout_sums(&whole, NODE_ROOT);
    for (unsigned state = 0, band = 0; state < TREE_STATE_COUNT; state++) {
        if (!sums.time[state])
            continue;
        bool is_rough = state == STATE_RUNNING && !profile->is_untimed &&
                        recording_fact(&profile->notes, FACT_APPROXIMATE);
        AUTO_FREE char *text = string_format(
            "%s %s%s (%s)", state == TREE_IDLE ? "idle, waiting for work" : state_name(state),
            is_rough ? "about " : "", figure_weight(profile, sums.time[state]).text,
            figure_percent(sums.time[state], time_sum(profile->time)).text);
        put_swatch(pen, bands[band++].fill, text);
    }
}

/* A mark under its place on the scale, and its value centred under that. */
static void put_scale_tick(struct pen *pen, double left, double position)
{
    struct figure value;
    snprintf(value.text, sizeof(value.text), "%.3g",
             scale_centre(pen->layout->profile) *
                 pow(SCALE_REACH, position * scale_direction(pen->layout->profile)));
    double x = left + ((position + 1) / 2 * (SCALE_STEPS - 1) + 0.5) * SCALE_STEP_WIDTH;
    ARRAY_PUSH(&pen->layout->boxes, {x - 0.5, pen->baseline + 1, 1, 4, COLOUR_MUTED});
    ARRAY_PUSH(&pen->layout->captions, {x - text_width(value.text, strlen(value.text)) / 2,
                                        pen->baseline + 16, TEXT_MUTED, string_copy(value.text)});
}

static char *scale_heading(const struct profile *profile)
{
    double overall = profile_ratio(profile);
    AUTO_FREE char *name = phrase_ratio_name(profile);
    if (profile->ratio.kind == RATIO_CLASSIC)
        return string_format("On CPU, by the classic rule, %s:", name);
    return string_format("On CPU, by %s (overall %s):", name,
                         isnan(overall) ? "unknown" : figure_ratio(overall).text);
}

static void put_scale(struct pen *pen)
{
    const struct profile *profile = pen->layout->profile;
    bool is_cpi = profile->ratio.kind == RATIO_CPI;
    bool is_classic = profile->ratio.kind == RATIO_CLASSIC;
    AUTO_FREE char *heading = scale_heading(profile);
    put_paragraph(pen, TEXT_PLAIN, heading);
    pen->x += 8;
    make_room(pen, SCALE_STEPS * SCALE_STEP_WIDTH + 110);
    put_text(pen, TEXT_MUTED, is_cpi ? "efficient" : is_classic ? "larger" : "low", 5);
    for (int half = -2; half <= 2; half += is_cpi ? 1 : 2)
        put_scale_tick(pen, pen->x, half / 2.0);
    for (int step = 0; step < SCALE_STEPS; step++) {
        /* Each box extends under the next, so that no seam shows at any zoom. */
        ARRAY_PUSH(&pen->layout->boxes,
                   {pen->x, pen->baseline - SWATCH + 1, SCALE_STEP_WIDTH + 1, SWATCH,
                    colour_on_scale(2.0 * step / (SCALE_STEPS - 1) - 1)});
        pen->x += SCALE_STEP_WIDTH;
    }
    pen->x += 7;
    put_text(pen, TEXT_MUTED, is_cpi ? "stalled" : is_classic ? "smaller" : "high", 2 * ITEM_GAP);
}

static void put_kinds(struct pen *pen, const char *heading)
{
    put_text(pen, TEXT_PLAIN, heading, 8);
    put_swatch(pen, colour_of_kind(FRAME_USER), "user");
    put_swatch(pen, colour_of_kind(FRAME_KERNEL), "kernel");
    put_swatch(pen, colour_of_kind(FRAME_JIT), "JIT or interpreted");
    if (catalog_has_inlined(pen->layout->profile->catalog))
        put_swatch(pen, colour_of_kind(FRAME_INLINED), "inlined");
}

static void put_running_legend(struct pen *pen)
{
    const double ticks_height = 13,
                 kinds_width = catalog_has_inlined(pen->layout->profile->catalog) ? 470 : 400;
    if (pen->layout->profile->ratio.kind == RATIO_NONE) {
        new_line(pen);
        put_kinds(pen, "On CPU:");
        AUTO_FREE char *note = phrase_no_cpi(pen->layout->profile);
        make_room(pen, text_width(note ?: "", strlen(note ?: "")));
        if (note && pen->x > MARGIN)
            put_text(pen, TEXT_MUTED, note, 0);
        else if (note)
            continue_paragraph(pen, TEXT_MUTED, note);
        return;
    }
    put_scale(pen);
    bool wraps = pen->x + kinds_width > MARGIN + line_width(pen);
    if (wraps) {
        pen->baseline += ticks_height;
        new_line(pen);
    }
    put_kinds(pen, "Too few samples:");
    if (!wraps)
        pen->baseline += ticks_height;
}

static void put_waker_legend(struct pen *pen)
{
    new_line(pen);
    put_text(pen, TEXT_PLAIN, "Wakers:", 8);
    put_swatch(pen, colour_of_kind(NODE_WAKER), "what ended the wait");
    put_swatch(pen, colour_of_kind(NODE_WAKER_FRAME), "its stack then, innermost function first");
}

unsigned header_lay_out(struct layout *layout, const struct layout_request *request)
{
    const char *title = request->title;
    const struct profile *profile = layout->profile;
    struct pen pen = pen_at_top(layout);
    put_title(&pen, title ? title : phrase_target(profile));
    put_facts(&pen, title != NULL);
    if (request->finding) {
        pen.baseline += 4;
        put_paragraph(&pen, TEXT_FINDING, request->finding);
    }
    put_states(&pen);
    if (profile->time[STATE_RUNNING])
        put_running_legend(&pen);
    if (layout->tree->has_wakers)
        put_waker_legend(&pen);
    AUTO_FREE char *left_out = phrase_left_out(profile);
    if (left_out)
        put_note(&pen, left_out);
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        put_note(&pen, warning->text);
    return pen_height(&pen);
}
