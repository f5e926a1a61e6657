/* One input to read, and where its rows go. */
#pragma once

#include "model/recording.h"
#include "model/rows.h"
#include "source.h"
#include "store/reader.h"
#include "symbol/elf/naming.h"

/* NULL is each one's default. */
struct import_options {
    const char *symfs;    /* where the binaries of a perf.data are */
    const char *kallsyms; /* and its kernel's symbols */
    const char *unit;     /* of folded weights: samples, ns, us, ms or s */
    struct naming naming;
};

struct input_job {
    const char *path;      /* "-" is standard input */
    uint32_t input;        /* goes into every task_key */
    bool summary_suffices; /* as in struct read_request */
    const struct import_options *options;
    struct catalog *catalog;
    struct recording *recording; /* gets its facts before the first flush, its range at the end */
    struct sink *sink;
    struct rollup_policy rollups;
};

/* For messages. */
static inline const char *input_name(const struct input_job *job)
{
    return strcmp(job->path, "-") ? job->path : "standard input";
}
