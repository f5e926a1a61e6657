/* The part of a report that says who is woken by whom. */
#pragma once

#include <stdio.h>

#include "latmap/base/buffer.h"
#include "latmap/query/profile.h"

/* Writes nothing if no thread waited. */
void write_wakers_text(FILE *out, const struct profile *profile);

/* The member "wakers", after a comma. */
void append_wakers_json(struct buffer *json, const struct profile *profile);
