/* The KEY=VALUE pairs that tell the recordings of a fleet apart. */
#pragma once

#include "base/error.h"
#include "recording.h"

#define LABEL_HOST "host"
#define LABEL_SERVICE "service"

/* All zeroes is an empty set. A key is letters, digits and underscores; a value is clean text. */
struct labels {
    note_list pairs;
};

/* `text` is KEY=VALUE, as a user types it. */
MUST_CHECK struct error *labels_parse(struct labels *labels, const char *text);

/* Each replaces a label with the same key. */
void labels_set(struct labels *labels, const char *key, const char *value);
void labels_set_all(struct labels *labels, const struct labels *more);

/* NULL if absent. */
const char *labels_find(const struct labels *labels, const char *key);

bool labels_include(const struct labels *labels, const struct labels *wanted);

void labels_store(const struct labels *labels, struct recording *recording);

/* Those that were stored, with a host and a service by default. The caller frees them. */
struct labels labels_of(const struct recording *recording);

void labels_free(struct labels *labels);
