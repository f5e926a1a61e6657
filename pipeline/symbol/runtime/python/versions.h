/* Tells a CPython's version and layout from its file, which may be stripped. */
#pragma once

#include "layout.h"
#include "symbol/runtime/runtime.h"

/* As `inspect` in runtime.h. The facts' words are a layout with the file's addresses. */
bool python_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts);
