/* render -f svg: a complete picture, and a script that redraws it for zoom, search and views. */
#include "svg.h"

#include <math.h>

#include "diff_graph.h"
#include "graph.h"
#include "graph_data.h"
#include "render/common/locations.h"
#include "render/common/wording.h"

/* The files in web/, which the build embeds. */
extern const unsigned char graph_style[], graph_script[];

/* The buttons and the search box need a line each in a picture narrower than this. */
#define ONE_LINE_CONTROLS_WIDTH 720
#define CONTROLS_LINE_HEIGHT 28

/* What the frames and the tree's data may take together, which keeps the file under 5 MB. */
#define SIZE_BUDGET 4800000
#define LEAST_DATA_BUDGET 1000000

static void write_escaped(FILE *out, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "&<>");
        fwrite(text, 1, plain, out);
        text += plain;
        if (!*text)
            return;
        fputs(*text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;", out);
        text++;
    }
}

static double rounded(double pixels)
{
    return round(pixels * 100) / 100;
}

static void write_box(FILE *out, const struct box *box)
{
    fprintf(out, "<rect x=\"%.8g\" y=\"%.8g\" width=\"%.8g\" height=\"%g\" fill=\"#%06x\"/>",
            rounded(box->x), box->y, rounded(box->width), box->height, box->fill);
}

static void write_header(FILE *out, const struct layout *layout)
{
    static const colour inks[] = {[TEXT_TITLE] = COLOUR_INK,
                                  [TEXT_PLAIN] = COLOUR_INK,
                                  [TEXT_MUTED] = COLOUR_MUTED,
                                  [TEXT_WARNING] = COLOUR_WARNING,
                                  [TEXT_FINDING] = COLOUR_INK};
    fputs("<g id=\"header\">\n", out);
    ARRAY_FOR_EACH (box, &layout->boxes)
        write_box(out, box);
    ARRAY_FOR_EACH (caption, &layout->captions) {
        fprintf(out, "\n<text x=\"%.8g\" y=\"%g\" fill=\"#%06x\"%s>", rounded(caption->x),
                caption->baseline, inks[caption->style],
                caption->style == TEXT_TITLE     ? " id=\"title\""
                : caption->style == TEXT_FINDING ? " class=\"finding\""
                                                 : "");
        write_escaped(out, caption->text);
        fputs("</text>", out);
    }
    fputs("\n</g>\n", out);
}

/* A hint for viewers without scripts. The script replaces it with its controls. */
static void write_hint(FILE *out, const struct layout *layout, bool reverse)
{
    unsigned baseline = layout->controls_top + 16;
    bool lacks_idle = layout->hides_idle && layout->tree->waits[TREE_IDLE];
    fprintf(out, "<g id=\"hint\" fill=\"#%06x\"><text x=\"%d\" y=\"%u\">Width is ", COLOUR_MUTED,
            MARGIN, baseline);
    write_escaped(out, measure_of(layout->profile));
    fprintf(out, "%s. Callers are %s.</text><text x=\"%d\" y=\"%u\">%s</text></g>\n",
            lacks_idle ? ", idleness aside" : "", reverse ? "above" : "below", MARGIN,
            baseline + 18,
            layout->is_cut ? "Narrow stacks go higher: zoom in a browser."
                           : "Open in a browser to zoom and search.");
}

static void append_tooltip(struct buffer *text, const struct layout *layout,
                           const struct table *locations, node_id id)
{
    const struct profile *profile = layout->profile;
    const struct call_node *node = call_tree_node(layout->tree, id);
    const char *inlined = node->kind == FRAME_INLINED ? "\nInlined into its caller." : "";
    layout_name(layout, id, text);
    if (layout->diff) {
        struct diff_node change = layout_change(layout, id);
        diff_append_tooltip(text, layout->diff->comparison, &change);
        buffer_append_text(text, inlined);
        return;
    }
    struct node_sums sums = layout_sums(layout, id);
    uint64_t time = layout_time(layout, id);
    buffer_printf(text, " (%s, %s)", figure_weight(profile, time).text,
                  figure_percent(time, layout_time(layout, NODE_ROOT)).text);
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
        if (sums.time[state])
            buffer_printf(text, "\n%s %s (%s of this frame)", tree_state_name(state),
                          figure_weight(profile, sums.time[state]).text,
                          figure_percent(sums.time[state], time).text);
    buffer_append_text(text, inlined);
    if (node->kind == NODE_KERNEL)
        buffer_append_text(text, "\nClick for the kernel's functions.");
    CLEANUP(buffer_free) struct buffer location = {0};
    if (node->kind < NODE_GROUP && append_location(&location, profile, locations, node->key.name))
        buffer_printf(text, "\n%s", buffer_text(&location));
    if (is_waker_kind(node->kind))
        buffer_append_text(text, "\nThis is a waker: the time is that of the waits it ended.");
    if (profile->ratio.kind == RATIO_NONE || !sums.time[STATE_RUNNING])
        return;
    AUTO_FREE char *name = phrase_ratio_name(profile);
    buffer_printf(text, "\n%s: %s", name, figure_estimate(&profile->ratio, &sums.counts).text);
}

size_t seamless_bands(const struct layout *layout, const struct placed_frame *frame,
                      struct box bands[TREE_STATE_COUNT])
{
    size_t count = layout_bands(layout, frame, bands), kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct box band = bands[i];
        if (band.width < THINNEST_FRAME / 10)
            continue;
        band.width = bands[count - 1].x + bands[count - 1].width - band.x;
        bands[kept++] = band;
    }
    return kept;
}

static void write_bands(FILE *out, const struct layout *layout, const struct placed_frame *frame)
{
    struct box bands[TREE_STATE_COUNT];
    size_t count = seamless_bands(layout, frame, bands);
    for (size_t i = 0; i < count; i++)
        write_box(out, &bands[i]);
}

static void write_frames(FILE *out, const struct layout *layout)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(table_free) struct table locations = locations_of(layout->profile);
    fputs("<g id=\"frames\">\n", out);
    ARRAY_FOR_EACH (frame, &layout->frames) {
        text.size = 0;
        append_tooltip(&text, layout, &locations, frame->node);
        fputs("<g><title>", out);
        write_escaped(out, buffer_text(&text));
        fputs("</title>", out);
        write_bands(out, layout, frame);

        text.size = 0;
        colour ink = layout_label(layout, frame, &text);
        if (text.size) {
            fprintf(out, "<text x=\"%.8g\" y=\"%.8g\"%s>", rounded(frame->x + LABEL_INSET),
                    frame->y + LABEL_BASELINE, ink == COLOUR_PAPER ? " class=\"light\"" : "");
            write_escaped(out, buffer_text(&text));
            fputs("</text>", out);
        }
        fputs("</g>\n", out);
    }
    fputs("</g>\n<g id=\"marks\">", out);
    ARRAY_FOR_EACH (frame, &layout->frames) {
        struct box sides[4];
        for (size_t i = layout_mark(layout, frame, sides) ? COUNT_OF(sides) : 0; i--;)
            write_box(out, &sides[i]);
    }
    fputs("</g>\n", out);
}

static void write_frames_and_script(FILE *out, const struct layout *layout,
                                    const struct layout_request *request, bool follows_window)
{
    AUTO_FREE char *frames = NULL;
    size_t size = 0;
    FILE *measured = open_memstream(&frames, &size);
    if (!measured)
        abort();
    write_frames(measured, layout);
    fclose(measured);
    fwrite(frames, 1, size, out);

    CLEANUP(buffer_free) struct buffer json = {0};
    graph_data_append(&json, layout, request, follows_window,
                      LEAST_DATA_BUDGET + excess(SIZE_BUDGET - LEAST_DATA_BUDGET, size));
    fputs("<metadata id=\"data\">", out);
    write_escaped(out, buffer_text(&json));
    fprintf(out, "</metadata>\n<script><![CDATA[\n%s]]></script>\n", graph_script);
}

static void write_tree(FILE *out, const struct profile *profile, const struct call_tree *tree,
                       const struct output_options *options, struct layout_request request)
{
    request.title = options->title;
    request.width = options->width ?: DEFAULT_WIDTH;
    request.controls_height =
        (request.width < ONE_LINE_CONTROLS_WIDTH ? 4 : 2) * CONTROLS_LINE_HEIGHT;
    CLEANUP(layout_free) struct layout layout = layout_build(profile, tree, &request);

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
            "viewBox=\"0 0 %u %u\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>\n",
            layout.width, layout.height, layout.width, layout.height, graph_style, COLOUR_PAPER);
    write_header(out, &layout);
    write_hint(out, &layout, options->reverse);
    write_frames_and_script(out, &layout, &request, !options->width);
    fputs("</svg>\n", out);
}

void write_svg(FILE *out, const struct profile *profile, const struct output_options *options)
{
    CLEANUP(graph_free) struct graph graph = graph_build(profile, options);
    write_tree(out, profile, &graph.tree, options, graph_request(&graph));
}

struct error *write_diff_svg(FILE *out, const struct diff *diff,
                             const struct output_options *options)
{
    CLEANUP(diff_graph_free) struct diff_graph graph = diff_graph_build(diff, options);
    write_tree(out, diff->comparison->merged, &graph.tree, options,
               (struct layout_request){.diff = &graph, .hides_idle = graph.hides_idle});
    return NULL;
}
