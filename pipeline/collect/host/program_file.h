/* The files that processes run. No call here waits for a file system without a bound. */
#pragma once

#include "base/array.h"
#include "base/bounded_file.h"
#include "base/error.h"
#include "decode/mapping.h"

struct program_file {
    char *path;                /* absolute, but with its links, which a deploy may turn elsewhere */
    char *real_path;           /* where it led when the file was last there */
    struct file_status status; /* its inode is 0 while it is not there */
};

/* A name without a slash is looked for in PATH. Refuses what no process can have as its program. */
MUST_CHECK struct error *program_file_find(struct program_file *file, const char *name);

/* Whether the path now leads to another file, which it then describes, or to none. */
bool program_file_refresh(struct program_file *file);

/* Also true of a process whose own file has since been replaced by this one. */
bool program_file_is_run_by(const struct program_file *file, uint32_t pid);

/* Whether a mapping of the process, which may be gone by now, is of this file. */
bool program_file_is_mapped(const struct program_file *file, uint32_t pid,
                            const struct mapping *mapping);

/* These give an O_PATH descriptor, or -1. */
int program_file_open(const char *path);
int program_file_open_of(uint32_t pid);

void program_file_free(struct program_file *file);
