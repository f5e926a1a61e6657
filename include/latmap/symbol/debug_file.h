/* Finds the separate debug file of a module, on this machine only. */
#pragma once

#include "latmap/symbol/elf_file.h"

/*
 * Looks by build id and then by .gnu_debuglink, in our root directory and in `root`.
 * `path` is where the process found `file`. On failure `debug` is closed.
 */
bool debug_file_open(struct elf_file *debug, const struct elf_file *file, const char *path,
                     const char *root);
