/* V8, as Node 20, 22 and 24 have it. */
#pragma once

#include "symbol/runtime/runtime.h"

extern const struct runtime_ops v8_ops;
