/* A fleet's report: a row for each host, and the odd one out. */
#pragma once

#include "json_parts.h"
#include "parts.h"

report_part add_host_findings, add_hosts;

void set_host_members(json_object *report, const struct profile *profile);
