/* What a report says of a program's runtime. */
#pragma once

#include "analysis/runtimes/runtime_sums.h"
#include "parts.h"
#include "render/json/value.h"

report_part add_runtime_findings, add_goroutines;

void set_runtime_members(json_object *report, const struct analysis *analysis);

/* The lock for which most goroutines queue, or NULL. */
const struct task_wait *contended_tasks(const struct profile *profile);

/* As a clause. */
void append_contended_tasks(struct buffer *text, const struct profile *profile,
                            const struct task_wait *wait);
