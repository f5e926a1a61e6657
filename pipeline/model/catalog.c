#include "catalog.h"

#include <xxhash.h>

#include "base/text.h"

struct token_frame {
    uint64_t token;
    frame_id frame;
};

/* Strings whose hashes collide take consecutive keys. An entry's index is its string's id. */
static string_id intern(struct catalog *catalog, const char *text, size_t length)
{
    for (uint64_t key = XXH3_64bits(text, length);; key++) {
        bool added;
        const void *entry = table_insert(&catalog->string_index, &key, &added);
        string_id id = table_index(&catalog->string_index, entry);
        if (added) {
            ARRAY_PUSH(&catalog->strings, memcpy(allocate(length + 1, 1), text, length));
            return id;
        }
        const char *known = catalog_string(catalog, id);
        if (!strncmp(known, text, length) && !known[length])
            return id;
    }
}

string_id catalog_add_bytes(struct catalog *catalog, const char *text, size_t length)
{
    if (length <= MAX_NAME_LENGTH && text_is_clean(text, length))
        return intern(catalog, length ? text : "", length);

    CLEANUP(buffer_free) struct buffer clean = {0};
    text_append_clean(&clean, text, length > MAX_NAME_LENGTH ? MAX_NAME_LENGTH + 1 : length);
    if (clean.size > MAX_NAME_LENGTH) {
        clean.size = MAX_NAME_LENGTH - strlen("...");
        while ((clean.bytes[clean.size] & 0xc0) == 0x80)
            clean.size--;
        buffer_append_text(&clean, "...");
    }
    return intern(catalog, clean.bytes, clean.size);
}

string_id catalog_add_string(struct catalog *catalog, const char *text)
{
    return catalog_add_bytes(catalog, text, strlen(text));
}

static uint32_t add(struct table *table, const void *entry)
{
    return table_index(table, table_insert(table, entry, NULL));
}

static uint32_t add_or_replace(struct table *table, const void *entry)
{
    uint32_t id = add(table, entry);
    memmove(table_at(table, id), entry, table->entry_size);
    return id;
}

frame_id catalog_add_frame(struct catalog *catalog, const struct frame *frame)
{
    if (frame->kind != FRAME_JIT || !(frame->offset & FRAME_TOKEN)) {
        struct frame named = *frame;
        if (catalog->namer)
            catalog->namer->name(catalog->namer, &named);
        return add(&catalog->frames, &named);
    }
    bool added;
    struct token_frame *known = table_insert(&catalog->frames_by_token, &frame->offset, &added);
    if (added)
        known->frame = add(&catalog->frames, frame);
    return known->frame;
}

void catalog_add_late_name(struct catalog *catalog, struct late_name late)
{
    ARRAY_PUSH(&catalog->late_names, late);
    const struct token_frame *known = table_find(&catalog->frames_by_token, &late.token);
    /* This changes a key, but such a frame is never looked up by it. */
    if (known)
        ((struct frame *)table_at(&catalog->frames, known->frame))->name = late.name;
}

void catalog_name_later(struct catalog *catalog, uint64_t token, const char *name)
{
    catalog_add_late_name(catalog, (struct late_name){token, catalog_add_string(catalog, name)});
}

stack_id catalog_add_stack(struct catalog *catalog, stack_id caller, frame_id frame)
{
    return trie_insert(&catalog->stacks, caller, frame, NULL);
}

waker_id catalog_add_waker(struct catalog *catalog, const struct waker *waker)
{
    return add(&catalog->wakers, waker);
}

counter_id catalog_add_counter(struct catalog *catalog, const char *event_name)
{
    if (!strcmp(event_name, COUNTER_TASKS_NAME))
        return COUNTER_TASKS;
    return add(&catalog->counters, &(string_id){catalog_add_string(catalog, event_name)});
}

process_id catalog_add_process(struct catalog *catalog, const struct process *process)
{
    return add_or_replace(&catalog->processes, process);
}

thread_id catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
    return add_or_replace(&catalog->threads, thread);
}

counter_id catalog_find_counter(const struct catalog *catalog, const char *name)
{
    for (counter_id id = COUNTER_TIME + 1; id < catalog->counters.count; id++)
        if (!strcmp(catalog_counter_name(catalog, id), name))
            return id;
    return COUNTER_TIME;
}

bool catalog_has_inlined(const struct catalog *catalog)
{
    for (frame_id id = 0; id < catalog->frames.count; id++)
        if (catalog_frame(catalog, id)->kind == FRAME_INLINED)
            return true;
    return false;
}

struct catalog *catalog_new(void)
{
    static const char *const markers[] = {"[no stack]", "[lost]", "[truncated]"};
    struct catalog *catalog = NEW(struct catalog);
    *catalog = (struct catalog){
        .string_index = SET_OF(uint64_t),
        .frames = SET_OF(struct frame),
        .frames_by_token = TABLE_OF(struct token_frame, token),
        .stacks = trie_new(sizeof(struct stack_node), UINT32_MAX),
        .processes = TABLE_OF(struct process, key),
        .threads = TABLE_OF(struct thread, key),
        .wakers = SET_OF(struct waker),
        .counters = SET_OF(string_id),
    };
    catalog_add_counter(catalog, "");
    catalog_add_waker(catalog, &(struct waker){.kind = WAKER_KIND_COUNT, .thread = NO_THREAD});
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        struct frame marker = {.name = catalog_add_string(catalog, markers[i]),
                               .kind = FRAME_MARKER};
        catalog_add_stack(catalog, STACK_EMPTY, catalog_add_frame(catalog, &marker));
    }
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    ARRAY_FOR_EACH (string, &catalog->strings)
        free(*string);
    ARRAY_FREE(&catalog->strings);
    table_free(&catalog->string_index);
    table_free(&catalog->frames);
    table_free(&catalog->frames_by_token);
    ARRAY_FREE(&catalog->late_names);
    trie_free(&catalog->stacks);
    table_free(&catalog->processes);
    table_free(&catalog->threads);
    table_free(&catalog->wakers);
    table_free(&catalog->counters);
    free(catalog);
}

unsigned catalog_stack_marks(const struct catalog *catalog, stack_id stack)
{
    for (; stack != STACK_EMPTY; stack = catalog_stack(catalog, stack)->caller) {
        const struct frame *frame = catalog_frame(catalog, catalog_stack(catalog, stack)->frame);
        if (frame->kind == FRAME_JIT)
            return frame_marks(frame);
    }
    return 0;
}
