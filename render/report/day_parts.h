/* A long recording's days: their peaks, the cost of a request, and the trend. */
#pragma once

#include "json_parts.h"
#include "parts.h"

report_part add_day_findings, add_daily_peaks, add_daily_costs;

/* NULL for less than a day. */
json_object *days_json(const struct analysis *analysis);
