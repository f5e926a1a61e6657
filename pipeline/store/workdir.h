/* The directory that holds a recording's segments. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "base/output_path.h"

struct workdir {
    int descriptor; /* locked against other recorders for as long as it is open */
    char *renamed;  /* where an earlier recording went, or NULL */
    struct output_path place;
    bool is_new; /* we made the directory, and hold its lock */
};

struct rollup_name {
    uint32_t seconds; /* of the period that it stands for */
    uint32_t last;    /* the number of the segment that it ends with */
};

typedef ARRAY(struct rollup_name) rollup_names;

/*
 * Opens an empty directory at `path`. An earlier recording there is renamed to PATH.1, PATH.2 and
 * so on. Anything else that is not empty is refused, and so are a directory in use, a
 * symbolic link, and a path that output_path_find refuses.
 */
MUST_CHECK struct error *workdir_create(const char *path, struct workdir *workdir);

/* The same, but a recording for which `continues` holds stays in place. It is asked under the lock.
 */
typedef bool continuation_test(void *context, int directory);
MUST_CHECK struct error *workdir_create_or_continue(const char *path, struct workdir *workdir,
                                                    continuation_test *continues, void *context);

/* Opens a directory without following a link there. -1 with errno. */
int workdir_open_inside(int directory, const char *name);

/* Whether the segment is still there, and as large as it was written. */
MUST_CHECK struct error *workdir_check_segment(int directory, uint32_t number, uint64_t bytes);

/* Removes the segments and rollups written so far. */
void workdir_discard(struct workdir *workdir);

/* If nothing was written, this also puts everything back as it was. */
void workdir_close(struct workdir *workdir);

/*
 * Fills `numbers` with those of the segments, in rising order. Returns how many entries are neither
 * segments, rollups nor cursors, or -1 with errno.
 */
ssize_t workdir_list(int directory, number_list *numbers);

/*
 * These return a descriptor, or -1 with errno. Under sudo a new segment belongs to its caller. Only
 * a regular file is opened.
 */
int workdir_create_segment(int directory, uint32_t number);
int workdir_open_segment(int directory, uint32_t number);

/*
 * Gives a directory that was just made to the caller of sudo, if there is one. False with errno,
 * also if it is not empty: another has then taken its place.
 */
bool workdir_hand_over(int directory);

/* For the recorder, which may be root in another user's directory: it follows no link. */
int workdir_open_own_segment(int directory, uint32_t number);

/* The draft is where a merged segment is written. Readers ignore it. False or -1 with errno. */
int workdir_create_draft(int directory);
bool workdir_adopt_draft(int directory, uint32_t number);
void workdir_delete_draft(int directory);
bool workdir_delete_segment(int directory, uint32_t number);

/* A rollup is written as the draft too. Opening follows no link. */
bool workdir_adopt_rollup(int directory, struct rollup_name name);
int workdir_open_rollup(int directory, struct rollup_name name);
void workdir_delete_rollup(int directory, struct rollup_name name);

/* The caller frees the list. */
rollup_names workdir_list_rollups(int directory);

/* A small file, made if need be, for how far a store has the recording. -1 with errno. */
int workdir_open_cursor(int directory, uint32_t store);

/* The tail holds the batches that are not yet in a segment. Opening follows no link. */
int workdir_create_tail(int directory);
int workdir_open_tail(int directory);
void workdir_delete_tail(int directory);

/* The bytes of its segments. */
uint64_t workdir_size(int directory);

/* False with errno. */
bool workdir_is_empty(int directory);

/* Whether it holds segments or rollups, or only the draft and tail that a killed recorder left. */
bool workdir_recognise(int directory);

/* Whether a recorder holds its lock. */
bool workdir_is_being_recorded(int directory);
