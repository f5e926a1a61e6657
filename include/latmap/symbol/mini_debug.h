/* MiniDebugInfo: a small debug file, packed with xz into the .gnu_debugdata of a stripped binary.
 */
#pragma once

#include "latmap/symbol/elf_file.h"

/* Unpacks it into memory. On failure, or if it is larger than 64 MB, `debug` is closed. */
bool mini_debug_open(struct elf_file *debug, const struct elf_file *file);
