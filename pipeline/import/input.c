#include "input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "import/common/importer.h"
#include "import/perf_data/perf_data.h"
#include "import/text/text_formats.h"
#include "store/reader.h"
#include "store/snapshot/snapshot_dir.h"
#include "symbol/debug_dir_names.h"
#include "symbol/elf/open_in_root.h"

#define RECOGNITION_SIZE (64 * KIB)

struct stream_of_source {
    struct byte_stream stream;
    struct source *source;
    struct error *error;
};

static size_t pull_from_source(struct byte_stream *stream, void *into, size_t room)
{
    struct stream_of_source *adapter = CONTAINER_OF(stream, struct stream_of_source, stream);
    struct cursor ahead = {0};
    if (!adapter->error)
        adapter->error = source_peek(adapter->source, 1, &ahead);
    size_t size = ahead.left < room ? ahead.left : room;
    if (size)
        memcpy(into, ahead.at, size);
    source_consume(adapter->source, size);
    return size;
}

static struct error *read_recording_stream(const struct input_job *job, struct source *source)
{
    struct stream_of_source adapter = {{pull_from_source}, source};
    struct read_request request = {job->path, job->input, .stream = &adapter.stream};
    CLEANUP(error_cleanup)
    struct error *error = store_read(&request, job->catalog, job->recording, job->sink);
    return adapter.error ?: TAKE(error);
}

static struct error *read_file(const struct input_job *job, int descriptor)
{
    const char *name = input_name(job);
    CLEANUP(source_cleanup) struct source *source = NULL;
    struct cursor start;
    TRY(source_open(descriptor, name, &source));
    TRY(source_peek(source, RECOGNITION_SIZE, &start));
    if (store_recognise(start))
        return read_recording_stream(job, source);
    struct stat status;
    if (!fstat(descriptor, &status) && S_ISREG(status.st_mode) && status.st_mtime > 0)
        recording_set_fact(job->recording, FACT_WRITTEN, "%" PRIu64,
                           (uint64_t)status.st_mtime * SECOND + (uint64_t)status.st_mtim.tv_nsec);
    return perf_data_recognise(start) ? perf_data_read(job, source) : text_read(job, source);
}

static bool is_perf_data(int descriptor)
{
    uint64_t magic;
    return pread(descriptor, &magic, sizeof(magic), 0) == sizeof(magic) &&
           perf_data_recognise(cursor_over(&magic, sizeof(magic)));
}

static struct error *read_directory(const struct input_job *job, int directory)
{
    if (classic_directory_recognise(directory))
        return classic_directory_read(job, directory);
    /* `perf record --kcore` and `--threads` make a folder. */
    AUTO_CLOSE int data = reopen_if_regular(openat(directory, "data", O_PATH | O_CLOEXEC));
    if (data >= 0 && is_perf_data(data))
        return read_file(job, data);
    TRY(snapshot_dir_explain(directory, job->path));
    struct read_request request = {job->path, job->input, job->summary_suffices,
                                   .rollups = job->rollups};
    return store_read(&request, job->catalog, job->recording, job->sink);
}

static struct error *read_any(const struct input_job *job)
{
    bool is_standard_input = !strcmp(job->path, "-");
    if (is_standard_input && isatty(STDIN_FILENO))
        return error_new(ERROR_USAGE, "standard input is a terminal; pipe a recording into it");
    AUTO_CLOSE int descriptor =
        is_standard_input ? dup(STDIN_FILENO) : open(job->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return store_open_error(job->path);
    TRY(S_ISDIR(status.st_mode) ? read_directory(job, descriptor) : read_file(job, descriptor));
    /* Events without samples count too, and so do those of earlier inputs. */
    return job->catalog->counters.count > MAX_COUNTERS ? too_many_events(job) : NULL;
}

struct error *input_read(const struct input_job *job)
{
    const struct naming *naming = job->options ? &job->options->naming : &(struct naming){0};
    CLEANUP(debug_dir_names_cleanup)
    struct debug_dir_names *names =
        naming->finder ? debug_dir_names_new(job->catalog, naming->finder) : NULL;
    TRY(read_any(job));
    if (names)
        debug_dir_names_explain(names, job->recording);
    if (naming->inlines && !catalog_has_inlined(job->catalog))
        recording_warn(job->recording, "inline",
                       "--inline added no frames: it acts only while recording or reading a "
                       "perf.data, on code built with -g");
    return NULL;
}

void input_read_notes(const char *path, struct recording *recording)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    number_list numbers = {0};
    workdir_list(directory, &numbers);
    while (numbers.count && !recording->start_utc) {
        AUTO_CLOSE int segment = workdir_open_segment(directory, numbers.items[--numbers.count]);
        store_read_notes(segment, recording);
    }
    ARRAY_FREE(&numbers);
}

bool input_allows_thread(const char *path, const struct import_options *options)
{
    if (options->naming.finder || !strcmp(path, "-"))
        return false;
    AUTO_CLOSE int descriptor = reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
    if (descriptor < 0)
        return false;
    CLEANUP(source_cleanup) struct source *source = NULL;
    struct cursor start;
    CLEANUP(error_cleanup)
    struct error *error =
        source_open(descriptor, path, &source) ?: source_peek(source, RECOGNITION_SIZE, &start);
    return !error && !perf_data_recognise(start);
}

bool input_can_be_read_again(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 &&
           (stat(path, &status) || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}
