/* Pushes minutes to ClickHouse. The server says what it has, and a minute's row replaces itself. */
#pragma once

#include "destination.h"

/* Makes the tables if need be. Borrows its arguments. The result is to be destroyed either way. */
MUST_CHECK struct error *fleet_writer_open(const struct address *address,
                                           const struct push_source *source,
                                           struct destination **destination);
