#include <math.h>

#include "feed.h"
#include "render/common/wording.h"
#include "render/flamegraph/layout.h"
#include "render/formats.h"
#include "render/summary.h"

#define SLACK 1e-6

static char *written(format_writer *write, const struct profile *profile,
                     struct output_options options)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(out, profile, &options);
    fclose(out);
    return string_copy(text);
}

TEST(folded_lines_merge_threads_and_end_waits_in_their_state)
{
    FEED(feed);
    feed_time(&feed, add_thread(feed.catalog, 1, "pool 1"), STATE_RUNNING, "main|a;b\n", 1000);
    feed_time(&feed, add_thread(feed.catalog, 2, "pool 1"), STATE_RUNNING, "main|a;b\n", 2000);
    feed_flush(&feed);
    feed_time(&feed, 1, STATE_IO, "main|fsync", 7000);
    const struct profile *profile = feed_finish(&feed);
    AUTO_FREE char *by_name = written(write_folded, profile, (struct output_options){0});
    assert_string_equal(by_name, "pool 1;main;a:b\\x0a 3\npool 1;main;fsync;[io] 7\n");
    AUTO_FREE char *bare =
        written(write_folded, profile, (struct output_options){BY_NONE, UNIT_SAMPLES});
    assert_string_equal(bare, "main;a:b\\x0a 2\nmain;fsync;[io] 1\n");
}

TEST(rounding_folded_weights_keeps_their_total)
{
    FEED(feed);
    thread_id thread = add_thread(feed.catalog, 1, "t");
    for (char name[] = "a"; name[0] < 'a' + 10; name[0]++)
        feed_time(&feed, thread, STATE_RUNNING, name, 300 * MICROSECOND);
    AUTO_FREE char *text = written(write_folded, feed_finish(&feed),
                                   (struct output_options){BY_NONE, UNIT_MILLISECONDS});
    assert_string_equal(text, "b 1\ne 1\ni 1\n");
}

static void feed_folded_samples(struct feed *feed)
{
    recording_set_fact(&feed->recording, FACT_UNTIMED, "yes");
    recording_set_fact(&feed->recording, FACT_UNORDERED, "yes");
    recording_set_fact(&feed->recording, FACT_THREADLESS, "yes");
    thread_id thread = add_thread(feed->catalog, 0, "");
    feed_time(feed, thread, STATE_RUNNING, "app|parse", 1234000);
    feed_time(feed, thread, STATE_RUNNING, "app|rare", 1000);
    feed_time(feed, thread, STATE_SLEEPING, "app|wait", 2250);
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in:\n%s", part, text);
}

TEST(samples_are_never_called_milliseconds)
{
    FEED(feed);
    feed_folded_samples(&feed);
    const struct profile *profile = feed_finish(&feed);
    const struct output_options defaults = {0};
    AUTO_FREE char *folded = written(write_folded, profile, defaults);
    assert_string_equal(folded, "app;parse 1234\napp;rare 1\napp;wait;[sleeping] 2.25\n");
    AUTO_FREE char *stacks = written(write_stacks_json, profile, defaults);
    assert_holds(stacks, "\"window_ms\": null,\n\"left_out_ms\": null");
    assert_holds(stacks, "\"wait\"], \"ms\": null, \"samples\": 2.25,");
    AUTO_FREE char *report = written(write_report_json, profile, defaults);
    assert_holds(report, "\"ms\": null,\n  \"samples\": {\n    \"running\": 1235,");
    AUTO_FREE char *text = written(write_report_text, profile, defaults);
    assert_holds(text, "\n1,237.25 samples in all\n");
    assert_null(strstr(text, " ms"));
    AUTO_FREE char *svg = written(write_svg, profile, defaults);
    *strstr(svg, "<script>") = '\0';
    assert_holds(svg, "<title>rare (1 sample, 0.1%)");
    assert_null(strstr(svg, " ms"));
    assert_null(strstr(svg, "[unnamed]"));
}

TEST(a_range_of_an_unordered_input_is_refused)
{
    FEED(feed);
    feed_folded_samples(&feed);
    feed.selection.to = (struct moment){MOMENT_SINCE_START, SECOND};
    CLEANUP(error_cleanup) struct error *error = query_end_input(feed.query);
    assert_true(error && error->kind == ERROR_USAGE && strstr(error->message, "does not say when"));
}

static void feed_classic(struct feed *feed, const char *frames, uint64_t clock, uint64_t cycles)
{
    struct sample_row row = {.thread = add_thread(feed->catalog, 1, "t")};
    feed_totals(feed, row.thread, STATE_RUNNING, 0, clock * MILLISECOND);
    row.samples = clock;
    row.value = clock * MILLISECOND;
    feed_sample(feed, frames, row);
    row.counter = catalog_add_counter(feed->catalog, "cycles");
    row.samples = cycles;
    row.value = cycles * 12345;
    feed_sample(feed, frames, row);
}

TEST(the_classic_colour_is_red_for_a_larger_share_of_cycles_and_is_not_called_cpi)
{
    FEED(feed);
    recording_set_fact(&feed.recording, FACT_CLASSIC_COLOUR, "yes");
    feed_classic(&feed, "busy", 200, 400);
    feed_classic(&feed, "slack", 800, 100);
    feed_time(&feed, 0, STATE_SLEEPING, "busy", SECOND);
    const struct profile *profile = feed_finish(&feed);
    AUTO_FREE char *svg = written(write_svg, profile, (struct output_options){0});
    *strstr(svg, "<script>") = '\0';
    assert_null(strstr(svg, "CPI"));
    assert_holds(strstr(svg, "<title>busy"), "share of clock samples: 4.00 (");
    assert_holds(strstr(svg, "<title>slack"), "share of clock samples: 0.250 (");
    assert_int_equal(colour_of_ratio(profile, 4), colour_on_scale(-1));
    assert_int_equal(colour_of_ratio(profile, 0), colour_on_scale(1));
    AUTO_FREE char *report = written(write_report_json, profile, (struct output_options){0});
    assert_holds(report, "\"cpi\": null,\n  \"cpi_range\": null,\n  \"ratio\": null");
}

static void feed_random_stacks(struct feed *feed, uint64_t *seed)
{
    for (uint64_t count = 1 + random_below(seed, 200); count; count--) {
        CLEANUP(buffer_free) struct buffer frames = {0};
        buffer_append_text(&frames, "main");
        for (uint64_t depth = random_below(seed, 8); depth; depth--)
            buffer_printf(&frames, "|function_%u", (unsigned)random_below(seed, 3));
        uint32_t tid = (uint32_t)random_below(seed, 4);
        enum state state = random_below(seed, STATE_COUNT);
        feed_time(feed, add_thread(feed->catalog, tid, tid ? "worker" : "main"), state,
                  buffer_text(&frames), UINT64_C(1) << random_below(seed, 34));
    }
}

static void check_paint(const struct layout *layout, const struct placed_frame *frame)
{
    struct box bands[TREE_STATE_COUNT];
    double painted = 0;
    for (size_t i = 0, count = layout_bands(layout, frame, bands); i < count; i++)
        painted += bands[i].width;
    assert_true(painted < frame->width + SLACK && painted > frame->width - FRAME_GAP - SLACK);
    CLEANUP(buffer_free) struct buffer label = {0};
    layout_label(layout, frame, &label);
    assert_true((double)text_columns(buffer_text(&label)) * COLUMN_WIDTH <= frame->width);
}

static void check_frames(const struct layout *layout)
{
    const struct call_tree *tree = layout->tree;
    AUTO_FREE struct placed_frame *placed = allocate(tree->nodes.count, sizeof(*placed));
    double scale = (layout->width - 2 * MARGIN) / (double)time_sum(layout->profile->time);
    const struct placed_frame *previous = NULL;
    ARRAY_FOR_EACH (frame, &layout->frames) {
        const struct call_node *node = call_tree_node(tree, frame->node);
        placed[frame->node] = *frame;
        assert_true(fabs(frame->width - (double)node->total * scale) < SLACK);
        assert_true(frame->y >= layout->graph_top && frame->y + FRAME_HEIGHT <= layout->height);
        check_paint(layout, frame);
        if (previous) {
            const struct placed_frame *parent = &placed[node->key.parent];
            assert_true(frame->y == parent->y - ROW_HEIGHT && frame->x >= parent->x);
            assert_true(frame->x + frame->width < parent->x + parent->width + SLACK);
            assert_true(previous->y > frame->y || previous->x + previous->width < frame->x + SLACK);
        }
        previous = frame;
    }
    for (node_id id = NODE_ROOT; id < tree->nodes.count; id++)
        if ((double)call_tree_node(tree, id)->total * scale > THINNEST_FRAME + SLACK)
            assert_true(placed[id].width > 0);
}

TEST(frames_are_in_proportion_inside_their_callers_and_never_overlap)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        FEED(feed);
        feed_random_stacks(&feed, &seed);
        const struct profile *profile = feed_finish(&feed);
        CLEANUP(call_tree_free)
        struct call_tree tree = call_tree_build(profile, round % 4, round % 3 ? 0 : TREE_REVERSED);
        struct layout_request request = {.width = MIN_WIDTH + (unsigned)random_below(&seed, 2000)};
        CLEANUP(layout_free) struct layout layout = layout_build(profile, &tree, &request);
        struct node_sums whole = call_tree_sums(&tree, NODE_ROOT);
        assert_memory_equal(whole.time, profile->time, sizeof(profile->time));
        check_frames(&layout);
        ARRAY_FOR_EACH (box, &layout.boxes)
            assert_true(box->x + box->width <= layout.width && box->y < layout.controls_top);
    }
}

TEST(a_deep_stack_is_cut_only_if_it_is_narrow)
{
    CLEANUP(buffer_free) struct buffer tower = {0};
    for (int depth = 0; depth < 100; depth++)
        buffer_append_text(&tower, depth ? "|recurse" : "main");
    for (uint64_t percent = 1; percent <= 10; percent += 9) {
        FEED(feed);
        thread_id thread = add_thread(feed.catalog, 1, "t");
        feed_time(&feed, thread, STATE_RUNNING, buffer_text(&tower), percent);
        feed_time(&feed, thread, STATE_RUNNING, "main", 100 - percent);
        const struct profile *profile = feed_finish(&feed);
        CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(profile, BY_NONE, 0);
        struct layout_request request = {.width = DEFAULT_WIDTH};
        CLEANUP(layout_free) struct layout layout = layout_build(profile, &tree, &request);
        assert_int_equal(layout.is_cut, percent == 1);
        assert_int_equal(layout.frames.count, 1 + (percent == 1 ? ALWAYS_DRAWN_DEPTH : 100));
    }
}

TEST(frames_wide_enough_for_a_label_do_not_give_way_in_a_crowd)
{
    const unsigned towers = 10, depth = MOST_FRAMES / 8;
    FEED(feed);
    for (unsigned tower = 0; tower < towers; tower++) {
        CLEANUP(buffer_free) struct buffer frames = {0};
        for (unsigned level = 0; level < depth; level++)
            buffer_printf(&frames, "%sf%u", level ? "|" : "", tower);
        feed_time(&feed, add_thread(feed.catalog, 1, "t"), STATE_RUNNING, buffer_text(&frames), 1);
    }
    const struct profile *profile = feed_finish(&feed);
    CLEANUP(call_tree_free) struct call_tree tree = call_tree_build(profile, BY_NONE, 0);
    struct layout_request request = {.width = DEFAULT_WIDTH};
    CLEANUP(layout_free) struct layout layout = layout_build(profile, &tree, &request);
    assert_int_equal(layout.frames.count, 1 + towers * depth);
    assert_false(layout.is_cut);
}

TEST(a_reversed_tree_merges_leaves_across_threads)
{
    FEED(feed);
    feed_time(&feed, add_thread(feed.catalog, 1, "one"), STATE_RUNNING, "main|a|copy", 1);
    feed_time(&feed, add_thread(feed.catalog, 2, "two"), STATE_RUNNING, "main|b|copy", 2);
    const struct profile *profile = feed_finish(&feed);
    CLEANUP(call_tree_free)
    struct call_tree tree = call_tree_build(profile, BY_NAME, TREE_REVERSED);
    CLEANUP(buffer_free) struct buffer names = {0};
    for (node_id id = call_tree_next(&tree, NODE_ROOT); id; id = call_tree_next(&tree, id))
        buffer_printf(&names, "%s ", profile_text(profile, call_tree_node(&tree, id)->key.name));
    assert_string_equal(buffer_text(&names), "copy a main one b main two ");
}

/* Without red or without green cones, what remains is about lightness and blue against yellow. */
static double distance_for_dichromat(colour first, colour second, double red_share)
{
    double seen[2][2];
    for (int i = 0; i < 2; i++) {
        double linear[3];
        for (int part = 0; part < 3; part++)
            linear[part] = pow((((i ? second : first) >> (16 - 8 * part)) & 0xff) / 255.0, 2.2);
        seen[i][0] = pow(red_share * linear[0] + (1 - red_share) * linear[1], 1 / 2.2);
        seen[i][1] = pow(linear[2], 1 / 2.2);
    }
    return hypot(seen[0][0] - seen[1][0], seen[0][1] - seen[1][1]);
}

TEST(the_scale_stays_apart_from_the_blues_for_colour_blind_readers)
{
    static const double red_shares[] = {0.11, 0.29}; /* protanopia and deuteranopia */
    for (size_t i = 0; i < COUNT_OF(red_shares); i++) {
        assert_true(distance_for_dichromat(colour_on_scale(-1), colour_on_scale(1), red_shares[i]) >
                    0.3);
        for (int step = -8; step <= 8; step++)
            for (enum state state = STATE_RUNNABLE; state < STATE_COUNT; state++)
                assert_true(distance_for_dichromat(colour_on_scale(step / 8.0),
                                                   colour_of_state(state), red_shares[i]) > 0.12);
    }
}

TEST(names_are_cut_between_characters)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    append_fitted(&text, "größenänderung", 6);
    append_fitted(&text, "日本語の関数", 7);
    assert_string_equal(buffer_text(&text), "größ..日本..");
}

TEST(the_summary_is_short_and_leads_with_the_largest_stack)
{
    FEED(feed);
    uint64_t seed = 3;
    feed_random_stacks(&feed, &seed);
    feed_time(&feed, 0, STATE_RUNNING, "main|hottest", 1000 * SECOND);
    AUTO_FREE char *text = NULL;
    size_t size, lines = 0;
    FILE *out = open_memstream(&text, &size);
    write_summary(out, feed_finish(&feed));
    fclose(out);
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    assert_in_range(lines, 4, 16);
    assert_non_null(strstr(text, "leaf first:\n 1,000,000 ms"));
    assert_non_null(strstr(text, "hottest < main\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_lines_merge_threads_and_end_waits_in_their_state),
        cmocka_unit_test(rounding_folded_weights_keeps_their_total),
        cmocka_unit_test(samples_are_never_called_milliseconds),
        cmocka_unit_test(a_range_of_an_unordered_input_is_refused),
        cmocka_unit_test(
            the_classic_colour_is_red_for_a_larger_share_of_cycles_and_is_not_called_cpi),
        cmocka_unit_test(frames_are_in_proportion_inside_their_callers_and_never_overlap),
        cmocka_unit_test(a_deep_stack_is_cut_only_if_it_is_narrow),
        cmocka_unit_test(frames_wide_enough_for_a_label_do_not_give_way_in_a_crowd),
        cmocka_unit_test(a_reversed_tree_merges_leaves_across_threads),
        cmocka_unit_test(the_scale_stays_apart_from_the_blues_for_colour_blind_readers),
        cmocka_unit_test(names_are_cut_between_characters),
        cmocka_unit_test(the_summary_is_short_and_leads_with_the_largest_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
