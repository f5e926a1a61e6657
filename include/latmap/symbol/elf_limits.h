/*
 * Bounds the memory that an ELF file can cost. libelf checks sizes only against the file's, which
 * may be sparse or compressed.
 */
#pragma once

#include <gelf.h>

/*
 * A libelf handle, or NULL. Symbol tables, CFI and the like that go past 1 GB in all look empty in
 * it. The DWARF of types and lines is not counted.
 */
Elf *elf_begin_within_limits(int descriptor);
