/* What render, report and export share: inputs, a selection, a format and an output. */
#pragma once

#include <argp.h>
#include <stdbool.h>

struct reading_command {
    const char *name; /* as in the table of formats */
    const char *help;
    const struct argp *own_options; /* whose input is a `struct output_options`; may be NULL */
    bool follows_wakers;            /* as in a selection */
};

/* Returns the exit status. */
int run_reading_command(const struct reading_command *command, int argc, char **argv);
