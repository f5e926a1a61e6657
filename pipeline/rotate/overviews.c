#include "latmap/rotate/overviews.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper_process.h"
#include "latmap/base/file.h"
#include "latmap/store/overview.h"
#include "latmap/store/reader.h"
#include "overview_sums.h"

struct overviews {
    struct segment_watcher watcher;
    int directory;
    uint64_t least_records;
    uint32_t ended, handed_out; /* counts of segments */
    pid_t child;                /* 0 unless it is running */
};

static struct error *write_draft(int directory, struct segment_span span, uint64_t least_records)
{
    struct overview_seal seal;
    if (!overview_seal_of(directory, span, &seal))
        return error_new(ERROR_FAILED, "a segment is missing or has no end");
    AUTO_CLOSE int draft = workdir_create_draft(directory);
    if (draft < 0)
        return error_system(errno, "cannot create the draft");
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.begin = seal.begin};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(draft, catalog, &recording);
    store_writer_begin_overview(writer, span.first);
    CLEANUP(overview_sums_free) struct overview_sums sums;
    overview_sums_init(&sums, catalog, (struct time_range){seal.begin, seal.until}, writer);
    uint64_t replaced, written;
    TRY(store_read_span(directory, span, catalog, &recording, &sums.relay.sink, &replaced));
    if (replaced < least_records)
        return error_new(ERROR_FAILED, "the summaries are small");
    TRY(overview_sums_finish(&sums));
    TRY(store_writer_end_overview(writer, seal.until, seal.checksum, &written));
    return written > replaced / 4 * 3 ? error_new(ERROR_FAILED, "it would gain little") : NULL;
}

/* Those that end with one of these segments. Smaller ones come first, as larger ones read them. */
static void make_ending_in(int directory, struct segment_span ends, uint64_t least_records)
{
    for (uint64_t last = ends.first; last <= ends.last; last++) {
        for (uint64_t count = OVERVIEW_FAN; last % count == 0; count *= OVERVIEW_FAN) {
            struct segment_span span = {(uint32_t)(last - count + 1), (uint32_t)last};
            CLEANUP(error_cleanup)
            struct error *error = write_draft(directory, span, least_records);
            if (error || !workdir_adopt_overview(directory, span))
                workdir_delete_draft(directory);
        }
    }
}

void overviews_make_all(const char *path, uint64_t least_records)
{
    CLEANUP(place_close) struct place place;
    CLEANUP(error_cleanup) struct error *error = place_find(path, &place);
    if (error)
        return;
    AUTO_CLOSE int directory = workdir_open_inside(place.folder, place.name);
    number_list segments = {0};
    workdir_list(directory, &segments);
    make_ending_in(directory, (struct segment_span){1, (uint32_t)segments.count}, least_records);
    ARRAY_FREE(&segments);
}

/* If it cannot be started, the next flush tries again. */
static void start_if_due(struct overviews *overviews)
{
    if (overviews->child || overviews->ended / OVERVIEW_FAN == overviews->handed_out / OVERVIEW_FAN)
        return;
    AUTO_CLOSE int unlocked = workdir_open_inside(overviews->directory, ".");
    pid_t parent = getpid(), child = unlocked < 0 ? -1 : fork();
    if (!child) {
        struct segment_span ends = {overviews->handed_out + 1, overviews->ended};
        if (helper_process_begin("latmap-overview", parent, unlocked, -1, -1))
            make_ending_in(unlocked, ends, overviews->least_records);
        _exit(0);
    }
    if (child > 0) {
        overviews->child = child;
        overviews->handed_out = overviews->ended;
    }
}

static void reap(struct overviews *overviews, int options)
{
    if (!overviews->child)
        return;
    if (!TEMP_FAILURE_RETRY(waitpid(overviews->child, NULL, options)))
        return;
    overviews->child = 0;
    workdir_delete_draft(overviews->directory); /* left if it was killed */
}

static void follow(struct segment_watcher *watcher, uint32_t ended)
{
    struct overviews *overviews = CONTAINER_OF(watcher, struct overviews, watcher);
    overviews->ended = ended;
    reap(overviews, WNOHANG);
    start_if_due(overviews);
}

struct overviews *overviews_new(int directory, struct store_writer *writer, uint64_t least_records)
{
    struct overviews *overviews = NEW(struct overviews);
    *overviews = (struct overviews){{follow}, directory, least_records};
    store_writer_set_watcher(writer, &overviews->watcher);
    return overviews;
}

void overviews_await(struct overviews *overviews)
{
    reap(overviews, 0);
    start_if_due(overviews);
    reap(overviews, 0);
}

void overviews_free(struct overviews *overviews)
{
    if (!overviews)
        return;
    if (overviews->child)
        kill(overviews->child, SIGKILL);
    reap(overviews, 0);
    free(overviews);
}
