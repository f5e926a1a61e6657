/* A runtime's characters as text. */
#pragma once

#include "runtime.h"

/*
 * Reads `length` characters that are Latin-1, UTF-16 or UTF-32 by their `width`. Writes as many as
 * fit in RUNTIME_NAME_SIZE bytes of UTF-8.
 */
bool characters_read(struct remote *remote, uint64_t address, uint64_t length, unsigned width,
                     char *text);
