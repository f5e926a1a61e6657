/* Each CPU's idle and stolen time, from /proc/stat. */
#pragma once

#include <stdbool.h>

#include "latmap/base/array.h"

/* The most that a kernel can be built for. */
#define MAX_CPUS 8192

struct cpu_time {
    bool is_online;
    uint64_t idle, stolen; /* nanoseconds since boot */
};

typedef ARRAY(struct cpu_time) cpu_time_list; /* by the CPU's number */

/* Replaces the list's content; it is empty if the file cannot be read. `root` precedes /proc. */
void cpu_times_read(const char *root, cpu_time_list *times);
