#include "segment_set.h"

#include <errno.h>
#include <sys/resource.h>

#include "block.h"
#include "latmap/base/file.h"
#include "latmap/store/workdir.h"

#define MOST_ATTEMPTS 1000

static int open_segment(int directory, uint32_t number)
{
    int descriptor = workdir_open_segment(directory, number);
    struct rlimit limit;
    if (descriptor >= 0 || errno != EMFILE || getrlimit(RLIMIT_NOFILE, &limit))
        return descriptor;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return workdir_open_segment(directory, number);
}

/* Returns the number of a segment that cannot be opened, with errno, or 0. */
static uint32_t open_all(struct segment_set *set, int directory, const number_list *numbers)
{
    bool rotates = true;
    ARRAY_FOR_EACH (number, numbers) {
        struct segment_file file = {*number, rotates ? open_segment(directory, *number) : -1};
        if (rotates && file.descriptor < 0)
            return *number;
        struct block_header header;
        if (rotates && block_file_first_header(file.descriptor, &header))
            rotates = header.flags & BLOCK_ROTATED;
        ARRAY_PUSH(&set->files, file);
    }
    return 0;
}

/* A merged segment has the number of its last input, and begins where the first did. */
static void leave_out_replaced(struct segment_set *set)
{
    uint64_t covered_from = UINT64_MAX;
    for (size_t i = set->files.count; i--;) {
        struct segment_file *file = &set->files.items[i];
        struct block_header header;
        if (file->descriptor < 0 || !block_file_first_header(file->descriptor, &header))
            continue;
        if (header.begin >= covered_from) {
            descriptor_close(&file->descriptor);
            memmove(file, file + 1, (--set->files.count - i) * sizeof(*file));
        } else if ((header.flags & BLOCK_COARSE) && header.segment == file->number) {
            covered_from = header.begin;
        }
    }
}

static bool begins_with(const number_list *whole, const number_list *start)
{
    return whole->count >= start->count &&
           (!start->count ||
            !memcmp(whole->items, start->items, start->count * sizeof(*start->items)));
}

struct error *segment_set_open(struct segment_set *set, int directory, const char *name)
{
    for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        number_list before = {0}, after = {0};
        bool is_listed = workdir_list(directory, &before) >= 0;
        uint32_t unopened = open_all(set, directory, &before);
        int cause = errno;
        is_listed = is_listed && workdir_list(directory, &after) >= 0;
        bool is_steady = begins_with(&after, &before) && !before.count == !after.count;
        ARRAY_FREE(&before);
        ARRAY_FREE(&after);
        if (!is_listed)
            return error_system(errno, "cannot list %s", name);
        if (is_steady && unopened)
            return error_system(cause, "cannot open segment %u of %s", unopened, name);
        if (is_steady) {
            leave_out_replaced(set);
            return NULL;
        }
        segment_set_free(set);
    }
    return error_new(ERROR_FAILED, "%s changes faster than it can be opened; try again", name);
}

void segment_set_free(struct segment_set *set)
{
    ARRAY_FOR_EACH (file, &set->files)
        descriptor_close(&file->descriptor);
    ARRAY_FREE(&set->files);
}
