#include "diff_graph.h"
#include "header.h"
#include "pen.h"

static void put_run(struct pen *pen, const char *label, const struct run *run)
{
    AUTO_FREE char *phrase = phrase_run(run);
    AUTO_FREE char *text = string_format("%s: %s", label, phrase);
    put_paragraph(pen, TEXT_MUTED, text);
}

static void put_totals(struct pen *pen, const struct comparison *comparison)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (enum part part = 0; part < PART_COUNT && comparison->basis != BASIS_SHARE; part++) {
        struct change change = comparison_change(comparison, &comparison->total, part);
        AUTO_FREE char *phrase = phrase_change(change, diff_unit(comparison));
        if (change.before > 0 || change.after > 0)
            buffer_printf(&text, "%s%s %s", text.size ? " · " : "In all: ", part_name(part),
                          phrase);
    }
    if (comparison->has_ratio) {
        AUTO_FREE char *name = phrase_ratio_name(comparison->runs[BEFORE].profile);
        AUTO_FREE char *phrase =
            phrase_change(comparison_ratio(comparison, &comparison->total), "");
        buffer_printf(&text, "%s%s %s", text.size ? " · " : "In all: ", name, phrase);
    }
    put_paragraph(pen, TEXT_PLAIN, buffer_text(&text));
}

static void put_findings(struct pen *pen, const struct diff *diff)
{
    for (int direction = 1; direction >= -1; direction -= 2) {
        AUTO_FREE char *finding = phrase_finding(diff->comparison, direction);
        put_paragraph(pen, TEXT_PLAIN, finding ?: "");
    }
    AUTO_FREE char *gate = diff->gate ? phrase_gate(diff->comparison, diff->gate) : NULL;
    if (gate)
        put_paragraph(pen, diff->gate->is_exceeded ? TEXT_WARNING : TEXT_PLAIN, gate);
}

static void put_legend(struct pen *pen)
{
    pen->baseline += 6;
    new_line(pen);
    put_text(pen, TEXT_PLAIN, "Changed:", 8);
    put_swatch(pen, COLOUR_NEW, "new");
    put_swatch(pen, COLOUR_MORE, "more");
    put_swatch(pen, COLOUR_LESS, "less");
    put_swatch(pen, COLOUR_GONE, "gone");
    pen->x += ITEM_GAP;
    make_room(pen, 340);
    put_text(pen, TEXT_PLAIN, "Same, or noise:", 8);
    put_swatch(pen, colour_of_part(PART_ON_CPU), "on CPU");
    put_swatch(pen, colour_of_part(PART_WAITING), "off CPU");
    if (!pen->layout->profile->view)
        put_swatch(pen, colour_of_part(PART_IDLE), "idle");
    put_paragraph(pen, TEXT_MUTED,
                  "Each stack is as wide as the larger of its two amounts. The coloured length of "
                  "a frame is its change.");
}

unsigned diff_header_lay_out(struct layout *layout, const struct layout_request *request)
{
    static const char *const titles[] = {[BASIS_SECOND] = "Before and after, per second",
                                         [BASIS_OPERATION] = "Before and after, per operation",
                                         [BASIS_SHARE] = "Before and after, as shares",
                                         [BASIS_REQUEST] = "Before and after, per request"};
    const struct comparison *comparison = layout->diff->comparison;
    struct pen pen = pen_at_top(layout);
    put_title(&pen, request->title ?: titles[comparison->basis]);
    put_run(&pen, "Before", &comparison->runs[BEFORE]);
    put_run(&pen, "After", &comparison->runs[AFTER]);
    AUTO_FREE char *requests = phrase_request_changes(comparison);
    if (requests)
        put_paragraph(&pen, TEXT_PLAIN, requests);
    put_totals(&pen, comparison);
    put_findings(&pen, layout->diff->diff);
    put_legend(&pen);
    AUTO_FREE char *left_out = phrase_both_left_out(comparison);
    if (left_out)
        put_note(&pen, left_out);
    ARRAY_FOR_EACH (warning, &comparison->merged->notes.warnings)
        put_note(&pen, warning->text);
    return pen_height(&pen);
}
