/* CPython 3.9 to 3.14. */
#pragma once

#include "symbol/runtime/runtime.h"

extern const struct runtime_ops python_ops;
