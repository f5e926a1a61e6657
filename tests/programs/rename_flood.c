/* For each line of its standard input, renames itself until any ring of records must be full. */
#include "truth.h"

#include <stdio.h>
#include <sys/prctl.h>

#define RENAMINGS 200000

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    pin_to_one_cpu();
    announce_ready();
    while (getchar() == '\n') {
        for (int i = 0; i < RENAMINGS; i++)
            prctl(PR_SET_NAME, "rename_flood");
        announce_ready();
    }
    return process_end();
}
