#include "jit_frames.h"

#include <xxhash.h>

#define MAX_PENDING_PER_PROCESS 65536
#define MAX_PENDING 262144
/* If the file has grown for this long without naming an address, a later name is for other code. */
#define PENDING_TIMEOUT (10 * SECOND)

struct pending_name {
    struct pending_key {
        uint64_t address, dump_version;
    } key;
    uint64_t token, first_seen, last_seen, map_version;
    frame_id frame; /* 0 after catalog_collect */
};

struct match {
    const struct jit_index *index;
    struct jit_symbol *symbol; /* or NULL */
    bool is_sure;
};

static struct match find_in(const struct jit_file *file, uint64_t address, uint64_t time,
                            bool is_sure)
{
    struct jit_symbol *symbol = jit_index_find(&file->index, address, time);
    if (symbol)
        symbol->is_hot = true;
    return (struct match){&file->index, symbol, symbol && is_sure};
}

static struct match find_in_map(const struct jit_process *process, uint64_t address, uint64_t time)
{
    /*
     * A JVM's map is a snapshot. One from before the recording may yet be replaced by a newer one.
     */
    bool is_dated = process->runtime == RUNTIME_JAVA && !process->context->archive &&
                    !jit_file_is_newer(&process->map, process->context->began);
    return find_in(&process->map, address, time, !is_dated);
}

static struct match find(const struct jit_process *process, uint64_t address, uint64_t time)
{
    struct match dumped =
        find_in(&process->dump, address, time, time <= process->dump.complete_until);
    if (dumped.is_sure)
        return dumped;
    struct match mapped = find_in_map(process, address, time);
    if (mapped.symbol || dumped.symbol || !process->ancestor)
        return mapped.symbol ? mapped : dumped;
    struct match inherited = find(process->ancestor, address, process->forked_at);
    inherited.is_sure = inherited.symbol != NULL;
    return inherited;
}

static const char *name_of(struct match match)
{
    return match.symbol ? jit_symbol_name(match.index, match.symbol) : UNKNOWN_CODE;
}

/* The process exited before its map could be looked for, so advice on flags could be wrong. */
static bool was_missed(const struct jit_process *process)
{
    const struct process_roots *roots = process->context->roots;
    return roots && process->map.descriptor < 0 && process->dump.descriptor < 0 &&
           !process->ancestor && !process_roots_identity(roots, process->pid).was_reached;
}

static frame_id add_frame(const struct jit_process *process, struct match match, uint64_t token)
{
    struct catalog *catalog = process->context->catalog;
    struct frame frame = {.offset = token, .kind = FRAME_JIT};
    frame.name = catalog_add_string(catalog, name_of(match));
    enum jit_runtime runtime = was_missed(process) ? RUNTIME_MISSED : process->runtime;
    frame.module = catalog_add_string(catalog, jit_runtime_module(runtime));
    return catalog_add_frame(catalog, &frame);
}

static bool may_name_later(const struct jit_process *process)
{
    if (process->context->archive)
        return false;
    /* Even a jitdump that seems complete may have records held back. */
    if (process->dump.descriptor >= 0)
        return process->dump.complete_until != END_OF_TIME;
    /* Node and Python open their map at the start, or never. */
    return process->map.descriptor >= 0 || process->runtime == RUNTIME_JAVA ||
           process->runtime == RUNTIME_OTHER;
}

/* NULL if there are too many. */
static struct pending_name *add_pending(struct jit_process *process, uint64_t address)
{
    struct jit_context *context = process->context;
    if (!process->pending.entry_size)
        process->pending = TABLE_OF(struct pending_name, key);
    struct pending_key key = {address, process->dump.version};
    struct pending_name *pending = table_find(&process->pending, &key);
    if (pending || process->pending.count == MAX_PENDING_PER_PROCESS ||
        context->pending_count == MAX_PENDING)
        return pending;
    context->pending_count++;
    /* Recordings that are read together must not share tokens. */
    uint64_t base = XXH3_64bits(&context->began, sizeof(context->began)) >> 3;
    pending = table_insert(&process->pending, &key, NULL);
    *pending = (struct pending_name){key, FRAME_TOKEN | (base + ++context->token_count),
                                     context->time, .map_version = process->map.version};
    return pending;
}

static frame_id symbol_frame(struct jit_process *process, struct match match)
{
    return match.symbol->frame = match.symbol->frame ?: add_frame(process, match, 0);
}

frame_id jit_frame(struct jit_process *process, uint64_t address)
{
    jit_process_catch_up(process);
    struct match match = find(process, address, process->context->time);
    struct pending_name *pending =
        !match.is_sure && may_name_later(process) ? add_pending(process, address) : NULL;
    if (pending) {
        pending->last_seen = process->context->time;
        return pending->frame = pending->frame ?: add_frame(process, match, pending->token);
    }
    return match.symbol ? symbol_frame(process, match) : add_frame(process, match, 0);
}

frame_id jit_builtin_frame(struct jit_process *process, uint64_t address)
{
    jit_process_catch_up(process);
    struct match match = find(process, address, process->context->time);
    return match.symbol ? symbol_frame(process, match) : 0;
}

/* NULL if it is still not known. */
static const char *late_name(const struct jit_process *process, const struct pending_name *pending)
{
    uint64_t address = pending->key.address;
    struct match first = find_in(&process->dump, address, pending->first_seen, true);
    struct match last = find_in(&process->dump, address, pending->last_seen, true);
    bool is_complete = pending->last_seen <= process->dump.complete_until;
    if (is_complete && last.symbol)
        /* The samples of two functions cannot be told apart any more. */
        return strcmp(name_of(first), name_of(last)) ? UNKNOWN_CODE : name_of(last);
    struct match mapped = find_in_map(process, address, END_OF_TIME);
    if (mapped.is_sure)
        return name_of(mapped);
    return is_complete && first.symbol ? UNKNOWN_CODE : NULL;
}

static bool has_expired(const struct jit_process *process, const struct pending_name *pending)
{
    if (excess(process->context->time, pending->first_seen) <= PENDING_TIMEOUT)
        return false;
    if (process->dump.descriptor >= 0)
        return pending->last_seen <= process->dump.complete_until;
    return process->runtime != RUNTIME_JAVA && process->map.version != pending->map_version;
}

void jit_frames_settle(struct jit_process *process, bool is_last)
{
    if (!process->pending.count)
        return;
    if (is_last)
        jit_process_read_last(process);
    else
        jit_process_catch_up(process);
    uint64_t version = process->map.version + process->dump.version;
    if (version == process->settled_version && !is_last)
        return;
    process->settled_version = version;
    struct catalog *catalog = process->context->catalog;
    for (uint32_t i = process->pending.count; i--;) {
        struct pending_name pending = *(struct pending_name *)table_at(&process->pending, i);
        const char *name = late_name(process, &pending);
        if (name)
            catalog_name_later(catalog, pending.token, name);
        if (name || is_last || has_expired(process, &pending)) {
            table_remove(&process->pending, &pending.key);
            process->context->pending_count--;
        }
    }
}

void jit_frames_forget(struct jit_process *process)
{
    for (; process; process = process->ancestor) {
        ARRAY_FOR_EACH (symbol, &process->map.index.symbols)
            symbol->frame = 0;
        ARRAY_FOR_EACH (symbol, &process->dump.index.symbols)
            symbol->frame = 0;
        for (uint32_t i = 0; i < process->pending.count; i++)
            ((struct pending_name *)table_at(&process->pending, i))->frame = 0;
    }
}
