/*
 * Where an output goes: a folder that is held open, and a name in it. Nobody can move that
 * elsewhere afterwards. As root, the way there follows no link that another user may have planted.
 */
#pragma once

#include <stdbool.h>

#include "latmap/base/error.h"

struct place {
    int folder; /* O_PATH, for the calls that end in "at"; or -1 */
    char *name; /* never empty, and without slashes */
};

#define NO_PLACE ((struct place){.folder = -1})

/* Does not look at the last name. Close the place even after an error. */
MUST_CHECK struct error *place_find(const char *path, struct place *place);

/* The same, but also follows a last name that is a link, unless we run under sudo. */
MUST_CHECK struct error *place_find_through_link(const char *path, struct place *place);

/* The text of a link there, such as PID/fd/1, is not the way to its file. It stays the name. */
bool place_is_in_proc(const struct place *place);

void place_close(struct place *place);
