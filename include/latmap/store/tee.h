/* A sink that hands every row to two others. */
#pragma once

#include "latmap/store/rows.h"

struct tee {
    struct sink sink;
    struct sink *first, *second; /* borrowed */
};

struct tee tee_of(struct sink *first, struct sink *second);
