/*
 * export -f pprof. Protocol buffers that follow one another merge, so each string, function and
 * sample goes out as a profile of its own when it is first needed, and none is kept.
 */
#include "pprof.h"

#include <ctype.h>

#include "analysis/waits/wakings.h"
#include "base/gzip_writer.h"
#include "query/event_choice.h"
#include "render/common/wording.h"
#include "render/pprof.pb-c.h"
#include "render/writers.h"

#define MAX_TIME_TYPES 3
#define MAX_LABELS 5

struct module_key {
    string_id path, build_id;
};

struct function_key {
    string_id name, file;
};

struct location_entry {
    struct location_key {
        uint32_t inner; /* 1 + the index of the lines that were inlined into `frame`, or 0 */
        frame_id frame;
    } key;
    uint32_t id; /* 0 until it is written. Parca wants them in order and without gaps */
};

struct encoder {
    const struct profile *profile; /* with its times, whichever sample type is the default */
    struct gzip_writer *gzip;
    struct buffer packed;
    struct table with_lines;                  /* the modules that have source lines */
    struct table strings, modules, functions; /* an index in the last two is an id less one */
    struct table locations, type_names;
    uint32_t location_count;
    ARRAY(uint64_t) location_ids;
    uint64_t thousandths; /* of a sample, that rounding carries to the next stack */
    uint64_t server_time; /* for a profile server, the time that it is filed under; else 0 */
    size_t size;
};

static void write_part(struct encoder *encoder, const Pprof__Profile *part)
{
    char *bytes = buffer_reserve(&encoder->packed, pprof__profile__get_packed_size(part));
    size_t size = pprof__profile__pack(part, (uint8_t *)bytes);
    gzip_write(encoder->gzip, bytes, size);
    encoder->size += size;
}

#define WRITE_ITEM(encoder, list, item)                                                            \
    ({                                                                                             \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                                               \
        __auto_type item_ = (item);                                                                \
        part_.n_##list = 1;                                                                        \
        part_.list = &item_;                                                                       \
        write_part(encoder, &part_);                                                               \
    })

static int64_t string_index(struct encoder *encoder, string_id id)
{
    bool added;
    const string_id *entry = table_insert(&encoder->strings, &id, &added);
    if (added)
        WRITE_ITEM(encoder, strings, (char *)profile_text(encoder->profile, id));
    return table_index(&encoder->strings, entry);
}

static int64_t text_index(struct encoder *encoder, const char *text)
{
    return string_index(encoder, catalog_add_string(encoder->profile->catalog, text));
}

/* Addresses are those of the module's own file, so every mapping starts at 0. */
static uint64_t mapping_of(struct encoder *encoder, const struct frame *frame)
{
    if (!frame->module)
        return 0;
    bool added;
    struct module_key key = {frame->module, frame->build_id};
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = table_index(&encoder->modules, table_insert(&encoder->modules, &key, &added)) + 1;
    if (added) {
        mapping.address_limit = UINT64_MAX;
        mapping.path = string_index(encoder, key.path);
        mapping.build_id = string_index(encoder, key.build_id);
        mapping.has_functions = true;
        /* Lines and inlined frames both come with --inline, from a module's debug information. */
        mapping.has_files = mapping.has_lines = mapping.has_inlined =
            table_find(&encoder->with_lines, &key) != NULL;
        WRITE_ITEM(encoder, mappings, &mapping);
    }
    return mapping.id;
}

static struct table modules_with_lines(const struct catalog *catalog)
{
    struct table modules = SET_OF(struct module_key);
    for (frame_id id = 0; id < catalog->frames.count; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        if (frame->line)
            table_insert(&modules, &(struct module_key){frame->module, frame->build_id}, NULL);
    }
    return modules;
}

static uint64_t function_of(struct encoder *encoder, struct function_key key)
{
    bool added;
    const struct function_key *entry = table_insert(&encoder->functions, &key, &added);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = table_index(&encoder->functions, entry) + 1;
    if (added) {
        function.name = string_index(encoder, key.name);
        function.file = string_index(encoder, key.file);
        WRITE_ITEM(encoder, functions, &function);
    }
    return function.id;
}

static void write_location(struct encoder *encoder, uint64_t id, path_id at, size_t count)
{
    AUTO_FREE Pprof__Line *lines = allocate(count, sizeof(*lines));
    AUTO_FREE Pprof__Line **list = allocate(count, sizeof(Pprof__Line *));
    Pprof__Location location = PPROF__LOCATION__INIT;
    for (size_t i = 0; i < count; i++) {
        const struct path *path = paths_at(&encoder->profile->paths, at);
        const struct frame *frame = catalog_frame(encoder->profile->catalog, path->frame);
        pprof__line__init(list[i] = &lines[i]);
        lines[i].function_id =
            function_of(encoder, (struct function_key){path->key.name, frame->file});
        lines[i].number = frame->line;
        location.mapping_id = mapping_of(encoder, frame);
        /* Profile servers merge locations by address, and a function's lines all have the same. */
        bool is_function = frame->kind != FRAME_JIT && !frame->line && count == 1;
        location.address = is_function ? frame->offset & ~OFFSET_IN_FILE : 0;
        at = path->key.caller;
    }
    location.id = id;
    location.n_lines = count;
    location.lines = list;
    WRITE_ITEM(encoder, locations, &location);
}

/* Inlined frames and the function that holds them are one location. Moves `at` past them. */
static uint64_t take_location(struct encoder *encoder, path_id *at)
{
    path_id innermost = *at;
    struct location_entry *entry = NULL;
    size_t count = 0;
    for (bool goes_on = true; goes_on; count++) {
        const struct path *path = paths_at(&encoder->profile->paths, *at);
        struct location_key key = {entry ? table_index(&encoder->locations, entry) + 1 : 0,
                                   path->frame};
        entry = table_insert(&encoder->locations, &key, NULL);
        *at = path->key.caller;
        goes_on = path->kind == FRAME_INLINED && *at != PATH_EMPTY;
    }
    if (!entry->id) {
        entry->id = ++encoder->location_count;
        write_location(encoder, entry->id, innermost, count);
    }
    return entry->id;
}

/* pprof takes the first mapping for the program. */
static void write_program_mapping(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        for (path_id id = profile_stack(profile, i)->key.path; id != PATH_EMPTY;) {
            const struct path *path = paths_at(&profile->paths, id);
            const struct frame *frame = catalog_frame(profile->catalog, path->frame);
            const char *module = profile_text(profile, frame->module);
            if (frame->kind == FRAME_USER && *module == '/' && !strstr(basename(module), ".so")) {
                mapping_of(encoder, frame);
                return;
            }
            id = path->key.caller;
        }
    }
}

/* Pyroscope refuses a `-` in a type's name and cannot query a `:`. Names must also differ. */
static int64_t type_name_index(struct encoder *encoder, const char *name)
{
    AUTO_FREE char *plain =
        string_format("%s%.200s", isdigit((unsigned char)*name) ? "_" : "", name);
    for (char *at = plain; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *numbered = string_format("%s_%u", plain, number);
        string_id id = catalog_add_string(encoder->profile->catalog, number > 1 ? numbered : plain);
        bool is_new;
        table_insert(&encoder->type_names, &id, &is_new);
        if (is_new)
            return string_index(encoder, id);
    }
}

static Pprof__ValueType write_sample_type(struct encoder *encoder, const char *name,
                                          const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.name = type_name_index(encoder, name);
    type.unit = text_index(encoder, unit);
    WRITE_ITEM(encoder, sample_types, &type);
    return type;
}

/* Returns the type of `event`, or of time. Their order is that of fill_values. */
static Pprof__ValueType write_sample_types(struct encoder *encoder, counter_id event)
{
    const struct catalog *catalog = encoder->profile->catalog;
    Pprof__ValueType chosen;
    if (encoder->profile->is_untimed) {
        chosen = write_sample_type(encoder, "samples", "count");
    } else {
        chosen = write_sample_type(encoder, "wall", "nanoseconds");
        write_sample_type(encoder, "cpu", "nanoseconds");
        write_sample_type(encoder, "off_cpu", "nanoseconds");
    }
    for (counter_id id = COUNTER_TIME + 1; id < catalog->counters.count; id++) {
        const char *name = catalog_counter_name(catalog, id);
        Pprof__ValueType type =
            write_sample_type(encoder, name, event_is_clock(name) ? "nanoseconds" : "count");
        chosen = id == event ? type : chosen;
    }
    return chosen;
}

static size_t fill_values(struct encoder *encoder, const struct profile_stack *stack,
                          int64_t *values)
{
    size_t count = 0;
    int64_t time = (int64_t)profile_stack_time(stack);
    if (encoder->profile->is_untimed) {
        encoder->thousandths += profile_stack_time(stack);
        values[count++] = (int64_t)(encoder->thousandths / UNTIMED_SAMPLE_WEIGHT);
        encoder->thousandths %= UNTIMED_SAMPLE_WEIGHT;
    } else {
        values[count++] = time;
        values[count++] = stack->key.state == STATE_RUNNING ? time : 0;
        values[count++] = stack->key.state == STATE_RUNNING ? 0 : time;
    }
    for (counter_id id = COUNTER_TIME + 1; id < encoder->profile->catalog->counters.count; id++)
        values[count++] = (int64_t)stack->events[id].count;
    return count;
}

static Pprof__Label text_label(struct encoder *encoder, const char *key, const char *text)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = text_index(encoder, key);
    label.text = text_index(encoder, *text ? text : "[unnamed]");
    return label;
}

/* As text, because pprof takes a numeric label for a quantity. */
static Pprof__Label id_label(struct encoder *encoder, const char *key, uint32_t id)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", id);
    return text_label(encoder, key, text);
}

static size_t fill_labels(struct encoder *encoder, const struct profile_stack_key *stack,
                          Pprof__Label labels[MAX_LABELS])
{
    const struct profile *profile = encoder->profile;
    const struct profile_thread *thread = &profile->threads.items[stack->thread];
    size_t count = 0;
    labels[count++] = text_label(encoder, "state", state_name(stack->state));
    if (encoder->server_time) {
        string_id pool =
            name_without_numbers(profile->catalog, profile_text(profile, thread->comm));
        labels[count++] = text_label(encoder, "thread", profile_text(profile, pool));
        return count;
    }
    if (!thread->is_placeholder) {
        labels[count++] = text_label(encoder, "thread", profile_text(profile, thread->comm));
        labels[count++] = id_label(encoder, "pid", thread->pid);
        labels[count++] = id_label(encoder, "tid", thread->tid);
    }
    if (stack_has_waker(stack))
        labels[count++] = text_label(encoder, "waker", profile_text(profile, stack->waker_name));
    return count;
}

static void write_sample(struct encoder *encoder, const struct profile_stack *stack)
{
    encoder->location_ids.count = 0;
    for (path_id id = stack->key.path; id != PATH_EMPTY;)
        ARRAY_PUSH(&encoder->location_ids, take_location(encoder, &id));
    int64_t values[MAX_TIME_TYPES + MAX_COUNTERS];
    Pprof__Label labels[MAX_LABELS], *label_list[MAX_LABELS];
    for (size_t i = 0; i < MAX_LABELS; i++)
        label_list[i] = &labels[i];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_ids = encoder->location_ids.count;
    sample.location_ids = encoder->location_ids.items;
    sample.n_values = fill_values(encoder, stack, values);
    sample.values = values;
    sample.n_labels = fill_labels(encoder, &stack->key, labels);
    sample.labels = label_list;
    WRITE_ITEM(encoder, samples, &sample);
}

/* Profile servers index by time. Another tool's recording ended when its file was written. */
static uint64_t start_utc(const struct profile *profile)
{
    const char *written = recording_fact(&profile->notes, FACT_WRITTEN);
    if (profile->window_utc || !written)
        return profile->window_utc;
    return excess(strtoull(written, NULL, 10), profile->duration);
}

static void write_header(struct encoder *encoder, const struct profile *profile)
{
    string_index(encoder, 0);
    Pprof__ValueType default_type = write_sample_types(encoder, profile->event);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.default_sample_type = default_type.name;
    header.period_type = &default_type;
    header.period = 1;
    header.start_utc_ns = (int64_t)(encoder->server_time ?: start_utc(profile));
    if (profile_has_time_axis(profile))
        header.duration_ns = (int64_t)profile->window;
    write_part(encoder, &header);
    if (encoder->server_time)
        return;

    AUTO_FREE char *left_out = phrase_left_out(profile);
    AUTO_FREE char *extent = profile->view ? phrase_extent(profile) : NULL;
    if (extent)
        WRITE_ITEM(encoder, comments, text_index(encoder, extent));
    if (left_out)
        WRITE_ITEM(encoder, comments, text_index(encoder, left_out));
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        WRITE_ITEM(encoder, comments, text_index(encoder, warning->text));
}

size_t write_pprof_part(FILE *out, const struct profile *profile, uint32_t first, uint32_t count,
                        uint64_t utc)
{
    struct encoder encoder = {
        .profile = profile_timed(profile),
        .gzip = gzip_writer_new(out),
        .with_lines = modules_with_lines(profile->catalog),
        .strings = SET_OF(string_id),
        .modules = SET_OF(struct module_key),
        .functions = SET_OF(struct function_key),
        .locations = TABLE_OF(struct location_entry, key),
        .type_names = SET_OF(string_id),
        .thousandths = UNTIMED_SAMPLE_WEIGHT / 2,
        .server_time = utc,
    };
    write_header(&encoder, profile);
    write_program_mapping(&encoder);
    for (uint32_t i = first; i < first + count && !ferror(out); i++)
        write_sample(&encoder, profile_stack(encoder.profile, i));
    gzip_writer_finish(encoder.gzip);
    buffer_free(&encoder.packed);
    table_free(&encoder.with_lines);
    table_free(&encoder.strings);
    table_free(&encoder.modules);
    table_free(&encoder.functions);
    table_free(&encoder.locations);
    table_free(&encoder.type_names);
    ARRAY_FREE(&encoder.location_ids);
    return encoder.size;
}

void write_pprof(FILE *out, const struct profile *profile, const struct output_options *options)
{
    (void)options;
    write_pprof_part(out, profile, 0, profile_timed(profile)->stacks.count, 0);
}
