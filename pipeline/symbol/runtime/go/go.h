/* The goroutines of Go 1.19 and later. Its threads need no help: see symbol/elf/go_table.h. */
#pragma once

#include "symbol/runtime/runtime.h"

extern const struct runtime_ops go_ops;
