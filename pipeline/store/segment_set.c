#include "segment_set.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/file.h"
#include "block.h"
#include "workdir.h"

#define MOST_ATTEMPTS 1000

static uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_max;
}

/* Returns the number of a segment that cannot be opened, with errno, or 0. */
static uint32_t open_all(struct segment_set *set, int directory, const number_list *numbers)
{
    /* A recorder may begin to merge at any time, but until it has, they can be opened in turn. */
    bool holds_all = numbers->count < raise_descriptor_limit() / 2;
    ARRAY_FOR_EACH (number, numbers) {
        bool opens = holds_all || number == numbers->items;
        struct segment_file file = {*number, opens ? workdir_open_segment(directory, *number) : -1};
        if (opens && file.descriptor < 0)
            return *number;
        struct block_header header;
        if (!holds_all && opens && block_file_first_header(file.descriptor, &header))
            holds_all = header.flags & BLOCK_COMPACTED;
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

struct file_extent file_extent_of(int descriptor)
{
    struct block_header end;
    off_t offset = block_file_find_end(descriptor, &end);
    if (offset < 0 || end.until < end.begin || end.until >= MAX_TIME)
        return (struct file_extent){0};
    return (struct file_extent){end.begin,
                                end.until,
                                (uint64_t)offset + sizeof(end) + end.stored_size,
                                (uint64_t)offset,
                                end.flags,
                                end.plain_size > 0,
                                end.kind == BLOCK_RECORDING_END};
}

void segment_set_measure(struct segment_set *set, int directory)
{
    ARRAY_FOR_EACH (file, &set->files) {
        AUTO_CLOSE int opened =
            file->descriptor < 0 ? workdir_open_segment(directory, file->number) : -1;
        file->extent = file_extent_of(file->descriptor < 0 ? opened : file->descriptor);
    }
}

void segment_set_free(struct segment_set *set)
{
    ARRAY_FOR_EACH (file, &set->files)
        descriptor_close(&file->descriptor);
    ARRAY_FREE(&set->files);
}
