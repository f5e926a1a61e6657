#include "formats.h"

#include "analysis/capacity/load_log.h"
#include "analysis/critical_path/job.h"
#include "analysis/requests/request_sums.h"
#include "analysis/requests/request_tracks.h"
#include "analysis/runtimes/runtime_sums.h"
#include "analysis/summary/line_times.h"
#include "analysis/timeline/marks.h"
#include "analysis/timeline/schedule.h"
#include "analysis/timeline/slices.h"
#include "analysis/waits/overlap.h"
#include "analysis/waits/stretches.h"
#include "analysis/waits/wait_log.h"
#include "render/diff/diff.h"
#include "render/print/picture.h"

#define PICTURE .has_notes = true, .is_binary = true, .probe = picture_probe

#define GRAPH                                                                                      \
    .sums_threads = true,                                                                          \
    .analyses = ANALYSES(&request_sums_analysis, &line_times_analysis, &runtime_sums_analysis),    \
    .job_analyses = ANALYSES(&request_sums_analysis, &line_times_analysis, &runtime_sums_analysis, \
                             &job_analysis)

static const struct analysis_ops *const for_reports[] = {
    &load_log_analysis,     &overlap_analysis, &stretches_analysis,    &wait_log_analysis,
    &request_sums_analysis, &job_analysis,     &runtime_sums_analysis, NULL,
};

const struct format formats[] = {
    {"render", "svg", ".svg", write_svg, .has_notes = true, GRAPH},
    {"render", "png", ".png", .try_write = write_png, PICTURE, GRAPH},
    {"render", "pdf", ".pdf", .try_write = write_pdf, PICTURE, GRAPH},
    {"render", "html", ".html", write_page, .has_notes = true,
     .analyses = ANALYSES(&slices_analysis, &request_sample_analysis, &request_sums_analysis,
                          &line_times_analysis, &runtime_sums_analysis, &job_analysis),
     .sums_threads = true},
    {"report", "text", ".txt", write_report_text, .has_notes = true, .analyses = for_reports,
     .sums_threads = true},
    {"report", "json", ".json", write_report_json, .has_notes = true, .analyses = for_reports},
    {"report", "html", ".html", write_report_html, .has_notes = true, .analyses = for_reports,
     .sums_threads = true},
    {"report", "pdf", ".pdf", .try_write = write_report_pdf, PICTURE, .analyses = for_reports,
     .sums_threads = true},
    {"report", "csv", ".csv", write_report_csv, .has_notes = true, .analyses = for_reports,
     .sums_threads = true},
    {"export", "json", ".json", write_stacks_json, .has_notes = true},
    {"export", "folded", ".folded", write_folded, .sums_threads = true},
    {"export", "pprof", ".pb.gz", write_pprof, ".pprof", .is_binary = true, .needs_lines = true},
    {"export", "speedscope", ".speedscope.json", write_speedscope, ".speedscope",
     .sums_threads = true},
    {"export", "trace", ".trace.json", write_trace, ".trace", .needs_time_axis = true,
     .analyses = ANALYSES(&schedule_analysis, &marks_analysis, &request_tracks_analysis)},
    {"diff", "svg", ".svg", .write_diff = write_diff_svg},
    {"diff", "png", ".png", .write_diff = write_diff_png, PICTURE},
    {"diff", "pdf", ".pdf", .write_diff = write_diff_pdf, PICTURE},
    {"diff", "text", ".txt", .write_diff = write_diff_text},
    {"diff", "json", ".json", .write_diff = write_diff_json},
    {0},
};
