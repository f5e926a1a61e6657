/* Makes an earlier recording of the same target ready for a new recorder to go on with. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "model/recording.h"
#include "model/survivor.h"

struct continuation {
    /*
     * The new recorder's, with its target and host. If the earlier one is continued, this gets its
     * clock, its end as `begin` and `end`, and what it knew of the service.
     */
    struct recording *recording;
    struct table *survivors; /* is filled, if it is continued */
    uint32_t next_segment;   /* 0 unless it is continued */
    /* The caller frees these. With a failure, the earlier recording must be left where it is. */
    struct error *refusal, *failure;
};

/* A continuation_test. However the earlier one ended, its last segment then has a proper end. */
bool continuation_prepare(void *continuation, int directory);
