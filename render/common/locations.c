#include "locations.h"

#include "analysis/summary/line_times.h"
#include "query/signature.h"
#include "wording.h"

#define MAX_PATH_SHOWN 200
#define HOTTEST_LINES 3

struct line_time {
    struct line_key {
        string_id name, file;
        uint32_t line;
    } key;
    uint64_t time;
};

struct location {
    string_id name, file;
    uint32_t first_line, last_line;
    bool has_other_files;
    struct line_time hottest[HOTTEST_LINES];
};

static void widen(struct table *locations, struct table *lines, string_id name,
                  const struct frame *frame, uint64_t time)
{
    if (time)
        ((struct line_time *)table_insert(lines, &(struct line_key){name, frame->file, frame->line},
                                          NULL))
            ->time += time;
    struct location *location = table_insert(locations, &name, NULL);
    if (!location->file)
        *location = (struct location){name, frame->file, frame->line, frame->line};
    if (location->file != frame->file)
        location->has_other_files = true;
    else if (frame->line < location->first_line)
        location->first_line = frame->line;
    else if (frame->line > location->last_line)
        location->last_line = frame->line;
}

static void rank_line(struct location *location, struct line_time line)
{
    for (size_t i = 0; i < HOTTEST_LINES && line.key.file == location->file; i++) {
        struct line_time other = location->hottest[i];
        if (line.time <= other.time)
            continue;
        location->hottest[i] = line;
        line = other;
    }
}

struct table locations_of(const struct profile *profile)
{
    struct table locations = TABLE_OF(struct location, name);
    CLEANUP(table_free) struct table lines = TABLE_OF(struct line_time, key);
    struct catalog *catalog = profile->catalog;
    CLEANUP(buffer_free) struct buffer text = {0};
    for (frame_id id = 0; id < catalog->frames.count; id++) {
        const struct frame *frame = catalog_frame(catalog, id);
        if (!frame->file || !frame->line)
            continue;
        widen(&locations, &lines, frame->name, frame, time_at_line(profile, id));
        text.size = 0;
        signature_append_short(&text, catalog_string(catalog, frame->name));
        string_id short_name = catalog_add_string(catalog, buffer_text(&text));
        if (short_name != frame->name)
            widen(&locations, &lines, short_name, frame, time_at_line(profile, id));
    }
    for (uint32_t i = 0; i < lines.count; i++) {
        const struct line_time *line = table_at(&lines, i);
        rank_line(table_find(&locations, &line->key.name), *line);
    }
    return locations;
}

bool append_location(struct buffer *text, const struct profile *profile,
                     const struct table *locations, string_id name)
{
    const struct location *location = table_find(locations, &name);
    if (!location)
        return false;
    const char *path = profile_text(profile, location->file);
    size_t length = strlen(path);
    if (length > MAX_PATH_SHOWN) {
        buffer_append_text(text, "..");
        for (path += length - MAX_PATH_SHOWN; (*path & 0xc0) == 0x80;)
            path++;
    }
    buffer_printf(text, "%s:%u", path, location->first_line);
    if (location->last_line != location->first_line)
        buffer_printf(text, "-%u", location->last_line);
    buffer_append_text(text, location->has_other_files ? ", and in other files" : "");
    /* With one line, there is nothing to tell apart. */
    for (size_t i = 0; location->last_line != location->first_line && i < HOTTEST_LINES &&
                       location->hottest[i].time;
         i++)
        buffer_printf(text, "%s %u (%s)",
                      i ? "," : "; hottest lines in all:", location->hottest[i].key.line,
                      figure_weight(profile, location->hottest[i].time).text);
    return true;
}
