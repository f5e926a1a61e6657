/* A frame as `perf script` prints it: ADDRESS [SYMBOL[+0xOFFSET]] [(MODULE)]. */
#pragma once

#include "latmap/store/catalog.h"
#include "span.h"

struct script_frame {
    struct span address, symbol, module;
    bool is_inlined;
};

bool script_frame_parse(struct span text, struct script_frame *frame);
frame_id script_frame_intern(struct catalog *catalog, const struct script_frame *frame);

/* Where the last address that is padded to perf's full width begins, padding included, or NULL. */
const char *script_frame_find_column(struct span text);

/* Whether it is what the srcline column puts under a frame. */
bool script_frame_is_source_line(struct span line);
