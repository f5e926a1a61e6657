/* What a report says of a program's runtime. */
#pragma once

#include "parts.h"
#include "render/json/value.h"

report_part add_runtime_findings, add_goroutines;

void set_runtime_members(json_object *report, const struct analysis *analysis);
