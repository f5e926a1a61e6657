/*
 * The consumer that keeps, for each stack that waited, how long its waits were and when. Its memory
 * follows the distinct stacks, and not the recording's length.
 */
#pragma once

#include "latmap/query/consumer.h"
#include "latmap/query/profile.h"

#define STEP_COUNT 256

/* Steps of time, a bit for each. Step N has bit N modulo STEP_COUNT. */
struct step_set {
    uint64_t words[STEP_COUNT / 64];
};

struct wait_place {
    struct wait_place_key {
        thread_id thread;
        stack_id stack;
        uint32_t state;
    } key;
    struct step_set steps; /* in which it was waited at */
};

/* A wait lasts until the thread runs, so it may have a row in some state and a runnable one. */
struct wait_band {
    struct wait_band_key {
        uint32_t place;    /* its index */
        uint8_t band;      /* of the whole wait's length */
        uint8_t part_band; /* of a measured wait for a CPU that followed a sleep, or else 0 */
        uint16_t unused;
    } key;
    uint64_t time;
    double waits;   /* each row's time over its wait's length */
    uint32_t parts; /* the rows that have a `part_band` */
    uint64_t longest, longest_part;
    bool is_estimated;
};

/* The first band that is not of brief waits: it begins at 131 microseconds. */
#define BRIEF_BANDS 29

/* How many of a thread's waits were brief. */
struct brief_waits {
    double counted, estimated; /* by its histograms, and by its rows */
};

struct wait_log {
    struct consumer consumer;
    struct consumer *next;
    const struct selection *selection;
    struct table places, bands;
    ARRAY(struct brief_waits) brief;      /* by thread_id */
    uint64_t step, first_step, last_step; /* the last two are numbers of steps */
    struct step_set window;
};

/* Borrows its arguments. Whatever its consumer receives goes on to `next` too. */
struct wait_log *wait_log_new(const struct selection *selection, struct consumer *next);
struct consumer *wait_log_consumer(struct wait_log *log);
void wait_log_free(struct wait_log *log);

/*
 * Much of a brief wait is the switch, which the kernel counts as running, so its rows weigh less
 * than its length. This is the factor that brings their number to the thread's own count.
 */
double wait_log_correction(const struct wait_log *log, const struct wait_band *band);

void step_set_add(struct step_set *set, const struct step_set *more);

/* The share of the window's steps that are in the set. */
double wait_log_share(const struct wait_log *log, const struct step_set *set);
