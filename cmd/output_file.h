/* Where a command's result goes. An existing file is replaced only by a complete new one. */
#pragma once

#include <stdio.h>

#include "latmap/base/error.h"

struct output_file {
    FILE *stream;
    const char *name;
    int descriptor;
    int failure;                   /* the errno of the first write that failed */
    char *temporary, *destination; /* NULL when writing in place, as to a pipe or a device */
};

/* NULL and "-" are standard output. On success `file` must stay where it is until it is closed. */
MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path);

/* Reports any write that failed; otherwise the file takes its name. */
MUST_CHECK struct error *output_file_close(struct output_file *file);

/* Closes the file if `failure` is NULL. Otherwise throws it away, and returns `failure`. */
MUST_CHECK struct error *output_file_finish(struct output_file *file, struct error *failure);
