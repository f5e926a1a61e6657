#include "functions.h"

#include "base/text.h"
#include "base/units.h"
#include "walker_settings.h"

#define MOST_KEPT_BYTES (32 * MIB)
#define LONGEST_SOURCE (64 * MIB)
#define MOST_LINES 2000000
/* A scope with more keeps their names in a table of its own. */
#define MOST_INLINE_VARIABLES 75

struct script_lines {
    struct v8_function_key key;
    uint32_t *ends;
    size_t count;
};

static void forget_all(struct v8_functions *functions)
{
    for (uint32_t i = 0; i < functions->by_key.count; i++)
        free(((struct v8_function *)table_at(&functions->by_key, i))->name);
    for (uint32_t i = 0; i < functions->scripts.count; i++)
        free(((struct script_lines *)table_at(&functions->scripts, i))->ends);
    table_free(&functions->by_key);
    table_free(&functions->scripts);
    functions->size = 0;
}

void v8_functions_free(struct v8_functions *functions)
{
    forget_all(functions);
    ARRAY_FREE(&functions->line_ends);
}

uint64_t v8_identity_of(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = &heap->layout;
    if (v8_type(heap, shared) != layout->shared_type)
        return 0;
    uint64_t id =
        v8_field(heap, v8_field(heap, shared, layout->shared_script), v8_script_id(layout));
    return v8_identity(id, (uint32_t)v8_field(heap, shared, v8_shared_literal(layout)));
}

/* V8 works out a script's lines only when it is asked to, so we count them. */
static bool find_line_ends(struct v8_functions *functions, const struct v8_heap *heap,
                           uint64_t script)
{
    struct v8_characters source;
    functions->line_ends.count = 0;
    if (!v8_flat_string(heap, v8_field(heap, script, heap->layout.script_source), &source) ||
        source.length > LONGEST_SOURCE)
        return false;
    uint8_t bytes[8 * KIB];
    for (uint64_t done = 0, count; done < source.length; done += count) {
        count = lesser(source.length - done, sizeof(bytes) / source.width);
        size_t size = count * source.width;
        if (!remote_read(heap->remote, source.address + done * source.width, bytes, size) ||
            functions->line_ends.count > MOST_LINES)
            return false;
        for (uint8_t *at = bytes; (at = memchr(at, '\n', size - (size_t)(at - bytes))); at++)
            if (source.width == 1 || ((at - bytes) % 2 == 0 && !at[1]))
                ARRAY_PUSH(&functions->line_ends,
                           (uint32_t)(done + (size_t)(at - bytes) / source.width));
    }
    return true;
}

static uint32_t line_of(struct v8_functions *functions, const struct v8_heap *heap,
                        struct v8_function_key key, uint64_t script, int64_t position)
{
    key.identity &= ~(uint64_t)UINT32_MAX;
    struct script_lines *lines = table_find(&functions->scripts, &key);
    if (position < 0)
        return 0;
    if (!lines) {
        bool is_found = find_line_ends(functions, heap, script);
        size_t size = functions->line_ends.count * sizeof(uint32_t);
        lines = table_insert(&functions->scripts, &key, NULL);
        lines->ends = is_found ? allocate(size + 1, 1) : NULL;
        lines->count = functions->line_ends.count;
        if (is_found && size)
            memcpy(lines->ends, functions->line_ends.items, size);
        functions->size += sizeof(*lines) + (is_found ? size : 0);
    }
    if (!lines->ends)
        return 0;
    size_t before = 0;
    for (size_t high = lines->count; before < high;) {
        size_t middle = before + (high - before) / 2;
        if (lines->ends[middle] < position)
            before = middle + 1;
        else
            high = middle;
    }
    int64_t line = (int64_t)before + 1 + v8_integer(v8_field(heap, script, V8_SCRIPT_LINE_OFFSET));
    return line > 0 ? (uint32_t)line : 0;
}

static uint64_t scope_slot(const struct v8_heap *heap, uint64_t scope, uint64_t index)
{
    return v8_field(heap, scope, (1 + index) * sizeof(uint64_t));
}

/*
 * After a function's variables come its name, the name's slot, the name that V8 has inferred from
 * an assignment, and in older versions where it starts. Returns that, or -1.
 */
static int64_t read_scope(const struct v8_heap *heap, uint64_t scope, char *name)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t count = (uint32_t)v8_integer(scope_slot(heap, scope, layout->scope_variable_count));
    uint64_t next =
        layout->scope_first_variable + count + (count < MOST_INLINE_VARIABLES ? count : 1);
    v8_read_string(heap, scope_slot(heap, scope, next), name);
    uint64_t inferred = scope_slot(heap, scope, next + 2);
    if (!*name)
        v8_read_string(heap, inferred, name);
    uint64_t start =
        scope_slot(heap, scope,
                   layout->has_early_positions ? layout->scope_variable_count + UINT64_C(1)
                                               : next + 2 + (inferred & 1));
    return start & 1 ? -1 : v8_integer(start);
}

const struct v8_function *v8_function_of(struct v8_functions *functions, const struct v8_heap *heap,
                                         struct v8_function_key key, uint64_t shared)
{
    const struct v8_layout *layout = &heap->layout;
    if (functions->size > MOST_KEPT_BYTES)
        forget_all(functions);
    if (!functions->by_key.key_size) {
        functions->by_key = TABLE_OF(struct v8_function, key);
        functions->scripts = TABLE_OF(struct script_lines, key);
    }
    struct v8_function *function = table_find(&functions->by_key, &key);
    if (function || v8_identity_of(heap, shared) != key.identity || !key.identity)
        return function;
    char name[RUNTIME_NAME_SIZE] = "", file[RUNTIME_NAME_SIZE] = "";
    uint64_t script = v8_field(heap, shared, layout->shared_script);
    uint64_t scope = v8_field(heap, shared, layout->shared_name);
    bool has_script = v8_type(heap, script) == layout->script_type;
    bool is_top_level = !(uint32_t)key.identity;
    uint32_t line = 0;
    if (has_script) {
        v8_read_string(heap, v8_field(heap, script, layout->script_name), file);
        if (is_top_level)
            line = 1;
        else if (v8_type(heap, scope) == layout->scope_type)
            line = line_of(functions, heap, key, script, read_scope(heap, scope, name));
        else if (!v8_read_string(heap, scope, name))
            return NULL;
    }
    /* A collection may have moved it meanwhile. */
    if (v8_identity_of(heap, shared) != key.identity ||
        v8_field(heap, shared, layout->shared_name) != scope)
        return NULL;
    function = table_insert(&functions->by_key, &key, NULL);
    functions->size += sizeof(*function);
    if (!has_script)
        return function;
    /* Frames of one name are drawn as one, so those without a name are told apart by place. */
    const char *place = *file ? basename(file) : "eval";
    AUTO_FREE char *shown = *name          ? string_copy(name)
                            : is_top_level ? string_format("(top level %s)", place)
                                           : string_format("(anonymous %s:%u)", place, line);
    size_t size = strlen(shown) + strlen(file) + 2;
    function->name = allocate(size, 1);
    function->file = stpcpy(function->name, shown) + 1;
    stpcpy(function->file, file);
    function->line = line;
    functions->size += size;
    return function;
}
