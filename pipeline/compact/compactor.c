/*
 * Only this file renames and deletes, in an order that readers and crashes can cut anywhere: a
 * draft first takes the place of its last input, which makes readers pass over the earlier ones.
 */
#include "compactor.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "merge.h"
#include "store/format.h"
#include "store/rollup_set.h"

struct compactor {
    struct segment_keeper keeper;
    int directory;
    struct recording *recording;
    uint64_t max_size;
    struct budget budget;
    segment_list ended;
    uint64_t open_bytes;
    struct merge merge;
    bool is_default;
    rollup_list rollups;
    uint64_t least_rolled_up;
    bool may_lack_rollups; /* files have changed since it last found none to make */
};

static uint64_t used(const struct compactor *compactor)
{
    uint64_t sum = size_on_disk(compactor->open_bytes);
    ARRAY_FOR_EACH (segment, &compactor->ended)
        sum += size_on_disk(segment->bytes);
    ARRAY_FOR_EACH (rollup, &compactor->rollups)
        sum += size_on_disk(rollup->bytes);
    return sum;
}

static void delete_stale_rollups(struct compactor *compactor)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (rollup, &compactor->rollups)
        if (rollup_serves(rollup, &compactor->ended))
            compactor->rollups.items[kept++] = *rollup;
        else
            workdir_delete_rollup(compactor->directory, rollup->name);
    compactor->rollups.count = kept;
    compactor->may_lack_rollups = true;
}

static void adopt_rollup(struct compactor *compactor, struct merge_result result)
{
    struct kept_rollup rollup = compactor->merge.rollup;
    if (result.bytes && workdir_adopt_rollup(compactor->directory, rollup.name))
        rollup.bytes = result.bytes;
    else
        workdir_delete_draft(compactor->directory);
    ARRAY_PUSH(&compactor->rollups, rollup);
    delete_stale_rollups(compactor);
}

/* If it cannot be started, the next file that ends brings another try. */
static void start_rollup(struct compactor *compactor)
{
    if (!compactor->may_lack_rollups)
        return;
    compactor->may_lack_rollups = false;
    CLEANUP(rollup_plan_free)
    struct rollup_plan plan =
        rollup_plan_choose(&compactor->ended, &compactor->rollups, compactor->recording->start_utc,
                           compactor->least_rolled_up);
    if (plan.inputs.count)
        merge_start_rollup(&compactor->merge, compactor->directory, &plan, compactor->budget.merge);
}

static struct error *delete_segment(struct compactor *compactor, size_t index)
{
    struct kept_segment *segment = &compactor->ended.items[index];
    if (!workdir_delete_segment(compactor->directory, segment->number) && errno != ENOENT)
        return error_system(errno, "cannot delete segment %u to stay under --max-size",
                            segment->number);
    memmove(segment, segment + 1, (--compactor->ended.count - index) * sizeof(*segment));
    return NULL;
}

static struct kept_segment *find_segment(const struct compactor *compactor, uint32_t number)
{
    ARRAY_FOR_EACH (segment, &compactor->ended)
        if (segment->number == number)
            return segment;
    return NULL;
}

static void warn_of_failure(const struct compactor *compactor, const char *cause)
{
    recording_warn(compactor->recording, "merge",
                   "a merge for --max-size failed (%s), so old segments may be dropped sooner than "
                   "they need be; check the disk and the limits on memory and processes",
                   cause);
}

/* Inputs may have been dropped meanwhile. As long as the last is there, no gap can result. */
static struct error *adopt_draft(struct compactor *compactor, struct merge_result result)
{
    struct kept_segment *first = find_segment(compactor, compactor->merge.first);
    struct kept_segment *last = find_segment(compactor, result.last);
    if (*result.failure)
        warn_of_failure(compactor, result.failure);
    if (first && first->number != result.first)
        *(first->level == compactor->merge.level ? &first->is_full : &first->is_stuck) = true;
    if (!last || !workdir_adopt_draft(compactor->directory, result.last)) {
        if (last)
            warn_of_failure(compactor, strerror(errno));
        workdir_delete_draft(compactor->directory);
        return NULL;
    }
    *last = (struct kept_segment){result.last, compactor->merge.level, result.begin, last->until,
                                  result.bytes};
    for (size_t i = (size_t)(last - compactor->ended.items);
         i-- && compactor->ended.items[i].number >= result.first;)
        TRY(delete_segment(compactor, i));
    delete_stale_rollups(compactor);
    return NULL;
}

static void begin_compacting(struct compactor *compactor)
{
    compactor->keeper.compacts = true;
    recording_warn(
        compactor->recording, "default size",
        "the recording came near the default --max-size, a quarter of the free space, so "
        "older time is coarser; give a larger one to keep the detail");
}

/* Merges and rollups take turns, as both write the workdir's one draft. */
static struct error *compact_if_due(struct compactor *compactor)
{
    if (!compactor->keeper.compacts && merge_is_due(compactor->budget, used(compactor)))
        begin_compacting(compactor);
    struct merge_result result;
    if (merge_has_ended(&compactor->merge, false, &result)) {
        if (compactor->merge.rollup.name.seconds)
            adopt_rollup(compactor, result);
        else
            TRY(adopt_draft(compactor, result));
    }
    while (compactor->ended.count && used(compactor) > compactor->budget.kept) {
        TRY(delete_segment(compactor, 0));
        delete_stale_rollups(compactor);
    }
    if (compactor->merge.pid)
        return NULL;
    /* If a merge cannot be started, the next batch tries again. */
    struct merge_plan plan = merge_plan_choose(&compactor->ended, compactor->budget,
                                               used(compactor), compactor->recording->start_utc);
    if (!plan.count)
        start_rollup(compactor);
    else if (!merge_start(&compactor->merge, compactor->directory, &compactor->ended, plan,
                          compactor->budget.merge))
        warn_of_failure(compactor, strerror(errno));
    return NULL;
}

static struct error *admit(struct segment_keeper *keeper, uint64_t bytes)
{
    struct compactor *compactor = CONTAINER_OF(keeper, struct compactor, keeper);
    uint64_t needed = size_on_disk(compactor->open_bytes + bytes);
    if (needed > compactor->budget.kept && compactor->is_default)
        return error_new(ERROR_FAILED,
                         "a quarter of the free space cannot hold half a second of this target; "
                         "free some space, choose another place with -o, or give --max-size %luK",
                         16 * needed / KIB);
    if (needed > compactor->budget.kept)
        return error_new(ERROR_FAILED,
                         "--max-size %luK cannot hold half a second of this target; give at least "
                         "%luK, or lower -F",
                         compactor->max_size / KIB, 16 * needed / KIB);
    compactor->open_bytes += bytes;
    return compact_if_due(compactor);
}

static void note_end(struct segment_keeper *keeper, uint32_t number, uint64_t begin, uint64_t until)
{
    struct compactor *compactor = CONTAINER_OF(keeper, struct compactor, keeper);
    ARRAY_PUSH(&compactor->ended, {number, 0, begin, until, compactor->open_bytes});
    compactor->open_bytes = 0;
    compactor->may_lack_rollups = true;
}

/* Takes charge of what the directory holds already. A segment without an end can only be dropped.
 */
static void take_stock(struct compactor *compactor)
{
    int directory = compactor->directory;
    CLEANUP(segment_set_free) struct segment_set segments = {0};
    error_free(segment_set_open(&segments, directory, "the workdir"));
    segment_set_measure(&segments, directory);
    uint64_t reached = 0;
    ARRAY_FOR_EACH (file, &segments.files) {
        struct file_extent extent = file->extent;
        AUTO_CLOSE int descriptor = workdir_open_own_segment(directory, file->number);
        unsigned level =
            extent.flags & BLOCK_COARSE
                ? (unsigned)lesser((extent.flags >> BLOCK_LEVEL_SHIFT) ?: 1, LAST_LEVEL)
                : 0;
        if (!extent.ends_recording)
            ARRAY_PUSH(&compactor->ended,
                       {file->number, level, extent.begin ?: reached, extent.until ?: reached,
                        (uint64_t)lseek(descriptor, 0, SEEK_END) * (descriptor >= 0),
                        .is_stuck = !extent.bytes});
        reached = greater(reached, extent.until);
        compactor->keeper.compacts |= (extent.flags & BLOCK_COMPACTED) != 0;
    }
    CLEANUP(rollup_set_free) rollup_set usable = rollup_set_find(directory, &segments);
    CLEANUP(table_free) struct table kept = SET_OF(struct rollup_name);
    ARRAY_FOR_EACH (rollup, &usable) {
        ARRAY_PUSH(&compactor->rollups, {rollup->name, rollup->extent.begin, rollup->extent.until,
                                         rollup->extent.bytes});
        table_insert(&kept, &rollup->name, NULL);
    }
    rollup_names all = workdir_list_rollups(directory);
    ARRAY_FOR_EACH (name, &all)
        if (!table_find(&kept, name))
            workdir_delete_rollup(directory, *name);
    ARRAY_FREE(&all);
    compactor->may_lack_rollups = true;
}

static struct compactor *create(int directory, uint64_t max_size, struct store_writer *writer,
                                struct recording *recording, bool is_default)
{
    struct compactor *compactor = NEW(struct compactor);
    *compactor = (struct compactor){{admit, note_end, !is_default},
                                    directory,
                                    recording,
                                    max_size,
                                    budget_of(max_size),
                                    .is_default = is_default,
                                    .least_rolled_up = ROLLUP_LEAST_BYTES};
    take_stock(compactor);
    store_writer_set_keeper(writer, &compactor->keeper);
    store_writer_set_segment_limits(writer, DEFAULT_SEGMENT_SPAN, compactor->budget.segment);
    return compactor;
}

struct compactor *compactor_new(int directory, uint64_t max_size, struct store_writer *writer,
                                struct recording *recording)
{
    return create(directory, max_size, writer, recording, false);
}

struct compactor *compactor_new_by_default(int directory, uint64_t max_size,
                                           struct store_writer *writer, struct recording *recording)
{
    uint64_t ahead = max_size / 16;
    struct compactor *compactor = create(directory, max_size - ahead, writer, recording, true);
    store_writer_allocate_ahead(writer, ahead);
    /* With room to spare, fewer and larger segments are quicker to read. */
    if (max_size / 64 >= DEFAULT_SEGMENT_BYTES)
        store_writer_set_segment_limits(writer, DEFAULT_SEGMENT_SPAN, DEFAULT_SEGMENT_BYTES);
    return compactor;
}

void compactor_roll_up_from(struct compactor *compactor, uint64_t least_bytes)
{
    compactor->least_rolled_up = least_bytes;
}

struct error *compactor_check_segments(const struct compactor *compactor)
{
    ARRAY_FOR_EACH (segment, &compactor->ended)
        TRY(workdir_check_segment(compactor->directory, segment->number, segment->bytes));
    return NULL;
}

uint64_t compactor_bytes(const struct compactor *compactor)
{
    uint64_t sum = compactor->open_bytes;
    ARRAY_FOR_EACH (segment, &compactor->ended)
        sum += segment->bytes;
    ARRAY_FOR_EACH (rollup, &compactor->rollups)
        sum += rollup->bytes;
    return sum;
}

void compactor_free(struct compactor *compactor)
{
    if (!compactor)
        return;
    merge_abandon(&compactor->merge);
    workdir_delete_draft(compactor->directory);
    ARRAY_FREE(&compactor->ended);
    ARRAY_FREE(&compactor->rollups);
    free(compactor);
}

void compactor_make_rollups(const char *path, uint64_t start_utc, uint64_t least_bytes)
{
    CLEANUP(output_path_close) struct output_path place;
    CLEANUP(error_cleanup) struct error *error = output_path_find(path, &place);
    AUTO_CLOSE int directory = error ? -1 : workdir_open_inside(place.folder, place.name);
    if (directory < 0)
        return;
    struct recording clock = {start_utc};
    CLEANUP(compactor_cleanup) struct compactor *compactor = NEW(struct compactor);
    *compactor = (struct compactor){.directory = directory,
                                    .recording = &clock,
                                    .budget = budget_of(UINT64_MAX),
                                    .least_rolled_up = least_bytes};
    take_stock(compactor);
    start_rollup(compactor);
    for (struct merge_result result; merge_has_ended(&compactor->merge, true, &result);) {
        adopt_rollup(compactor, result);
        start_rollup(compactor);
    }
}
