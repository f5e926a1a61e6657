/* How a walker reaches memory. Whoever includes a walker defines these. */
#pragma once

#include "walk.h"

/* To `scratch`. `size` is a constant, and at most WALK_SCRATCH. */
static bool walk_read(struct walk *walk, uint64_t address, uint32_t size);

/* 0 if it cannot be read. */
static uint64_t walk_word(struct walk *walk, uint64_t address);

/* Whether the recorder may not have been sent copies for this identity. It then counts as sent. */
static bool walk_is_new(struct walk *walk, uint64_t identity);

/* Sends up to a page of memory along with the stack. */
static void walk_copy(struct walk *walk, uint64_t address, uint64_t size);
