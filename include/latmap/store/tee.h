/*
 * A sink that hands every row to two others. The second only needs an outline, in bounded memory:
 * once it has met many threads, further ones reach it as the first of their name.
 */
#pragma once

#include "latmap/store/rows.h"

/* The caller sets the three that are borrowed, and then calls tee_sink once. */
struct tee {
    const struct catalog *catalog;
    struct sink *first, *outline;
    struct sink sink;
    struct table first_of_name;
    ARRAY(thread_id) stand_ins; /* by thread: its own or another's id plus one, once met */
    size_t threads_met, threads_merged;
};

struct sink *tee_sink(struct tee *tee);
void tee_free(struct tee *tee);
