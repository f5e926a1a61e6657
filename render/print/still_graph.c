#include "still_graph.h"

#include "picture.h"
#include "render/common/wording.h"
#include "render/flamegraph/diff_graph.h"

#define HINT_LINE_HEIGHT 18
#define ONE_LINE_HINT_WIDTH 720

struct layout still_graph_layout(const struct graph *graph, const struct output_options *options)
{
    const struct profile *profile = graph->profile;
    struct layout_request request = graph_request(graph);
    request.title = options->title;
    request.width = options->width ?: DEFAULT_WIDTH;
    bool is_narrow = request.width < ONE_LINE_HINT_WIDTH;
    bool lacks_idle = graph->hides_idle && graph->tree.waits[TREE_IDLE];
    request.controls_height = (is_narrow ? 2 : 1) * HINT_LINE_HEIGHT + 6;
    struct layout layout = layout_build(profile, &graph->tree, &request);
    const char *cut = "Narrow stacks go higher: zoom in the SVG.";
    double baseline = layout.controls_top + 10;
    char *hint =
        string_format("Width is %s%s. Callers are %s. %s", measure_of(profile),
                      lacks_idle ? ", idleness aside" : "", options->reverse ? "above" : "below",
                      layout.is_cut && !is_narrow ? cut : "");
    ARRAY_PUSH(&layout.captions, {MARGIN, baseline, TEXT_MUTED, hint});
    if (layout.is_cut && is_narrow)
        ARRAY_PUSH(&layout.captions,
                   {MARGIN, baseline + HINT_LINE_HEIGHT, TEXT_MUTED, string_copy(cut)});
    return layout;
}

static struct error *write_picture(FILE *out, const struct profile *profile,
                                   const struct output_options *options,
                                   struct error *(*write)(FILE *, const struct layout *))
{
    CLEANUP(graph_free) struct graph graph = graph_build(profile, options);
    CLEANUP(layout_free) struct layout layout = still_graph_layout(&graph, options);
    return write(out, &layout);
}

struct error *write_png(FILE *out, const struct profile *profile,
                        const struct output_options *options)
{
    return write_picture(out, profile, options, picture_write_png);
}

struct error *write_pdf(FILE *out, const struct profile *profile,
                        const struct output_options *options)
{
    return write_picture(out, profile, options, picture_write_pdf);
}

static struct error *write_diff_picture(FILE *out, const struct diff *diff,
                                        const struct output_options *options,
                                        struct error *(*write)(FILE *, const struct layout *))
{
    CLEANUP(diff_graph_free) struct diff_graph graph = diff_graph_build(diff, options);
    struct layout_request request = {options->title, options->width ?: DEFAULT_WIDTH,
                                     HINT_LINE_HEIGHT + 6, &graph, .hides_idle = graph.hides_idle};
    CLEANUP(layout_free)
    struct layout layout = layout_build(diff->comparison->merged, &graph.tree, &request);
    ARRAY_PUSH(&layout.captions,
               {MARGIN, layout.controls_top + 10, TEXT_MUTED,
                string_format("Callers are %s.%s", options->reverse ? "above" : "below",
                              layout.is_cut ? " Narrow stacks go higher: zoom in the SVG." : "")});
    return write(out, &layout);
}

struct error *write_diff_png(FILE *out, const struct diff *diff,
                             const struct output_options *options)
{
    return write_diff_picture(out, diff, options, picture_write_png);
}

struct error *write_diff_pdf(FILE *out, const struct diff *diff,
                             const struct output_options *options)
{
    return write_diff_picture(out, diff, options, picture_write_pdf);
}
