/* Reads Python's strings, and the attributes of its instances. */
#pragma once

#include "layout.h"
#include "symbol/runtime/runtime.h"

/* As UTF-8, into RUNTIME_NAME_SIZE bytes. */
bool python_read_string(struct remote *remote, const struct python_layout *layout, uint64_t string,
                        char *text);

/* The attribute that an instance itself has under this name, or 0. */
uint64_t python_attribute(struct remote *remote, const struct python_layout *layout,
                          uint64_t instance, const char *name);
