/* Gives each file to a fuzz target once, so that any compiler can replay the kept inputs. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fuzz.h"

static void replay(const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status))
        err(1, "%s", path);
    /* Of the exact size, so that ASan sees a read past the end. */
    size_t size = (size_t)status.st_size;
    uint8_t *data = malloc(size);
    if (size && (!data || fread(data, size, 1, file) != 1))
        err(1, "%s", path);
    fclose(file);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "replaying %s\n", argv[i]);
        replay(argv[i]);
    }
    printf("%d\n", argc - 1);
    return 0;
}
