/* A working directory for a suite, which goes however the suite ends. */
#pragma once

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

static inline char *new_place(void)
{
    char *path = string_copy("place-XXXXXX");
    assert_non_null(mkdtemp(path));
    return path;
}

/* Declares the path of a new, empty directory. */
#define PLACE(name) AUTO_FREE char *name = new_place()

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int run_in_scratch_folder(int (*suite)(void))
{
    /* Every merge waits for the disk, unless there is none. */
    AUTO_FREE char *folder =
        string_format("%s/latmap-unit-XXXXXX", access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
    if (!mkdtemp(folder))
        return 1;
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return chdir(folder) || suite();
    }
    int status = 1;
    if (child > 0)
        waitpid(child, &status, 0);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) || status;
}
