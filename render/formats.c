#include "latmap/render/formats.h"

const struct format formats[] = {
    {"render", "svg", ".svg", write_svg, true},
    {"report", "text", ".txt", write_report_text, true},
    {"report", "json", ".json", write_report_json, true},
    {"export", "json", ".json", write_stacks_json, true},
    {"export", "folded", ".folded", write_folded, false},
    {0},
};
