/* Bands of length: band 0 is under 1,024 ns, then four to each doubling. The last has no end. */
#pragma once

#include <stdint.h>

#define BAND_COUNT 112

static inline unsigned band_of(uint64_t nanoseconds)
{
    if (nanoseconds < 1024)
        return 0;
    unsigned doublings = 63 - (unsigned)__builtin_clzll(nanoseconds);
    unsigned band = (doublings - 10) * 4 + ((nanoseconds >> (doublings - 2)) & 3) + 1;
    return band < BAND_COUNT ? band : BAND_COUNT - 1;
}

static inline uint64_t band_start(unsigned band)
{
    return band ? (uint64_t)(4 + (band - 1) % 4) << (8 + (band - 1) / 4) : 0;
}
