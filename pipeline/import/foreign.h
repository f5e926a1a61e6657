/* Says what an input that cannot be read looks like. */
#pragma once

#include "latmap/base/cursor.h"
#include "latmap/base/error.h"

struct error *foreign_input_error(const char *name, struct cursor start);
