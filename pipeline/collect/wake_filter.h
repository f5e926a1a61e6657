/*
 * A kernel filter that spares other processes the cost of our CPU-wide wake-up events. A filter
 * cannot be changed, so it passes the target's present threads and every pid yet to be given out.
 */
#pragma once

#include "latmap/collect/target.h"

/* The caller frees it. It may pass other threads too. */
char *wake_filter_text(const task_list *threads, uint32_t last_pid);
