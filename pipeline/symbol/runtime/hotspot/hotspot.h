/* HotSpot 11 to 25. */
#pragma once

#include "symbol/runtime/runtime.h"

extern const struct runtime_ops hotspot_ops;
