/* What `latmap report` says. */
#pragma once

#include "latmap/render/document.h"
#include "latmap/render/formats.h"

/* The caller frees it with document_free. */
struct document report_document(const struct profile *profile,
                                const struct output_options *options);
