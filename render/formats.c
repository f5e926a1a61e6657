#include "latmap/render/formats.h"

const struct format formats[] = {
    {"render", "svg", ".svg", write_svg, true},
    {"report", "text", ".txt", write_report_text, true},
    {"report", "json", ".json", write_report_json, true},
    {"export", "json", ".json", write_stacks_json, true},
    {"export", "folded", ".folded", write_folded, false},
    {"export", "pprof", ".pb.gz", write_pprof, false, ".pprof", .is_binary = true},
    {"export", "speedscope", ".speedscope.json", write_speedscope, false, ".speedscope"},
    {"export", "trace", ".trace.json", write_trace, false, ".trace", .needs_schedule = true},
    {0},
};
