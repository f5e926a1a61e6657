#include "pyroscope.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "http.h"
#include "store/workdir.h"

/* The server's default limits. The second is before compression. */
#define MOST_SAMPLES 16000
#define LARGEST_PROFILE 4000000

#define TOO_OLD "outside of ingestion window"

/*
 * The server keeps one profile of a series and a time. So a profile that may or may not have
 * arrived is sent again just as it was, which takes knowing its period before it is first sent.
 */
struct progress {
    uint64_t from, to; /* of the period being sent; equal between two */
    uint64_t stacks;   /* of it that have arrived */
    uint64_t parts;    /* the profiles that those went in */
};

struct pyroscope {
    struct destination destination;
    const struct address *address;
    pprof_writer *write;
    struct http *http;
    char *path, *tenant;
    struct buffer series;
    int file;
    struct progress progress;
};

static struct pyroscope *pyroscope_of(struct destination *destination)
{
    return CONTAINER_OF(destination, struct pyroscope, destination);
}

static struct error *save(struct pyroscope *store, struct progress progress)
{
    store->progress = progress;
    if (pwrite(store->file, &progress, sizeof(progress), 0) == sizeof(progress) &&
        !fdatasync(store->file))
        return NULL;
    return error_system(errno, "cannot note in the workdir what %s has", store->address->name);
}

static void narrow(struct destination *destination, struct time_range *period)
{
    const struct progress *progress = &pyroscope_of(destination)->progress;
    period->from = lesser(greater(period->from, progress->from), period->to);
    if (period->from == progress->from && progress->to > progress->from)
        period->to = lesser(period->to, progress->to);
}

/* Returns how many stacks fit into one profile. */
static uint32_t pack(const struct pyroscope *store, const struct profile *profile,
                     struct progress progress, struct buffer *body)
{
    for (uint32_t count = (uint32_t)lesser(profile->stacks.count - progress.stacks, MOST_SAMPLES);;
         count /= 2) {
        buffer_free(body);
        FILE *out = open_memstream(&body->bytes, &body->size);
        size_t size = store->write(out, profile, (uint32_t)progress.stacks, count,
                                   progress.from + progress.parts * MILLISECOND);
        fclose(out);
        if (size <= LARGEST_PROFILE || count == 1)
            return count;
    }
}

static struct error *post(struct pyroscope *store, struct time_range period,
                          const struct buffer *body, bool *is_too_old)
{
    AUTO_FREE char *from = string_format("%" PRIu64, period.from / SECOND);
    AUTO_FREE char *until = string_format("%" PRIu64, (period.to + SECOND - 1) / SECOND);
    const char *parameters[] = {"name",    buffer_text(&store->series),
                                "from",    from,
                                "until",   until,
                                "format",  "pprof",
                                "spyName", "latmap",
                                NULL};
    CLEANUP(buffer_free) struct buffer answer = {0};
    long status;
    TRY(http_post(store->http,
                  &(struct http_request){store->path, parameters, store->tenant, body,
                                         .patience = PUSH_PATIENCE},
                  &status, &answer));
    /* The same words are for a time in the future, which waiting will mend. */
    *is_too_old = !http_succeeded(status) && strstr(buffer_text(&answer), TOO_OLD) &&
                  period.to < clock_read(CLOCK_REALTIME) - MINUTE;
    if ((http_succeeded(status) && !strcasestr(buffer_text(&answer), "<html")) || *is_too_old)
        return NULL;
    if (http_succeeded(status))
        return error_new(ERROR_FAILED, "%s answers with a web page; check the URL's port and path",
                         store->address->name);
    const char *fix =
        status == 401 || status == 403
            ? "; give the user in the URL, as USER@HOST, the password in LATMAP_PASSWORD or in a "
              "file that LATMAP_PASSWORD_FILE names, and any tenant in LATMAP_TENANT"
        : status == 404 ? "; check the URL's port and path"
                        : "";
    return error_new(ERROR_FAILED, "%s answers with status %ld: %s%s", store->address->name, status,
                     buffer_text(&answer), fix);
}

static struct error *send_period(struct destination *destination, struct profile *profile,
                                 struct time_range period)
{
    struct pyroscope *store = pyroscope_of(destination);
    struct progress earlier = store->progress, progress = {period.from, period.to};
    if (earlier.from == period.from && earlier.to == period.to)
        progress = earlier;
    CLEANUP(buffer_free) struct buffer body = {0};
    while (progress.stacks < profile->stacks.count) {
        TRY(save(store, progress));
        uint32_t count = pack(store, profile, progress, &body);
        bool is_too_old;
        TRY(post(store, period, &body, &is_too_old));
        /* It can still be sent once the limit is raised, until a later one has been. */
        destination->too_old += is_too_old;
        if (is_too_old)
            return save(store, earlier);
        progress.stacks += count;
        progress.parts++;
    }
    return save(store, (struct progress){period.to, period.to});
}

static struct error *finish(struct destination *destination)
{
    (void)destination;
    return NULL;
}

static void destroy(struct destination *destination)
{
    struct pyroscope *store = pyroscope_of(destination);
    http_free(store->http);
    free(store->path);
    free(store->tenant);
    buffer_free(&store->series);
    descriptor_close(&store->file);
    free(store);
}

/* APP{KEY=VALUE,...} has no way to quote, so what would end a name or a value is replaced. */
static void name_series(struct buffer *series, const struct labels *labels)
{
    for (const char *at = labels_find(labels, LABEL_SERVICE); *at; at++)
        buffer_printf(series, "%c", isalnum((unsigned char)*at) || strchr(".-", *at) ? *at : '_');
    ARRAY_FOR_EACH (label, &labels->pairs) {
        /* The server sets the first from the name, and samples have the others. */
        bool is_taken = !strcmp(label->key, "service_name") || !strcmp(label->key, "state") ||
                        !strcmp(label->key, "thread");
        buffer_printf(series, "%c%s%s=", label == labels->pairs.items ? '{' : ',',
                      is_taken ? "label_" : "", label->key);
        for (const char *at = label->text; *at; at++)
            buffer_printf(series, "%c", strchr(",{}=", *at) ? '_' : *at);
    }
    buffer_append_text(series, "}");
}

struct error *pyroscope_open(const struct address *address, const struct push_source *source,
                             pprof_writer *write, struct destination **destination)
{
    struct pyroscope *store = NEW(struct pyroscope);
    *store = (struct pyroscope){{narrow, send_period, finish, destroy},
                                address,
                                write,
                                .path = string_format("%s/ingest", address->path),
                                .file = -1};
    *destination = &store->destination;
    const char *tenant = getenv("LATMAP_TENANT") ?: "";
    if (*tenant)
        store->tenant = string_format("X-Scope-OrgID: %.*s", (int)strcspn(tenant, "\r\n"), tenant);
    name_series(&store->series, source->labels);
    TRY(http_open(address, &store->http));
    AUTO_FREE char *identity =
        string_format("%s%s %s %" PRIu64, address->origin, address->path, tenant, source->id);
    store->file =
        workdir_open_cursor(source->directory, (uint32_t)XXH3_64bits(identity, strlen(identity)));
    if (store->file < 0)
        return error_system(errno, "cannot make the file in the workdir that notes what %s has",
                            address->name);
    if (flock(store->file, LOCK_EX | LOCK_NB))
        return error_new(ERROR_FAILED, "another latmap is pushing this workdir to %s; let it end",
                         address->name);
    if (pread(store->file, &store->progress, sizeof(store->progress), 0) != sizeof(store->progress))
        store->progress = (struct progress){0};
    return NULL;
}
