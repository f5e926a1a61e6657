/* Time is whole nanoseconds everywhere inside latmap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)

/* 250ms, 1.5s, 5m, 2h, 1d, 100us, 10ns, or plain seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);

/* 512K, 100M, 2G, or plain bytes. */
bool parse_size(const char *text, uint64_t *bytes);

uint64_t clock_read(clockid_t clock);

/* File times are taken at timer ticks, so they can be early by this much. */
uint64_t file_time_resolution(void);

static inline struct timespec to_timespec(uint64_t nanoseconds)
{
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

static inline double to_milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e6;
}

/* value * numerator / denominator without overflow in between. */
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t greater(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if b is larger. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
