/* Reads anything that holds stacks into a sink, telling its format by its content. */
#pragma once

#include "import/common/input_job.h"

MUST_CHECK struct error *input_read(const struct input_job *job);

/* The clock and notes that a workdir's last segment begins with; none for any other input. */
void input_read_notes(const char *path, struct recording *recording);

/*
 * Whether a second thread may read it while the first reads any other input. Naming code takes
 * child processes and shared caches, so this holds for files that have their names already.
 */
bool input_allows_thread(const char *path, const struct import_options *options);

/* Not standard input, nor a pipe. */
bool input_can_be_read_again(const char *path);
