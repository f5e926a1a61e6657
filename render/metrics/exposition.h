/* Metrics in Prometheus's text format. */
#pragma once

#include "base/buffer.h"
#include "metrics.h"
#include "model/labels.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

void exposition_append(struct buffer *out, const struct metrics *metrics,
                       const struct labels *labels);
