#include "v8.h"

#include "base/text.h"
#include "compiled.h"
#include "functions.h"
#include "walker_settings.h"

#define SLOT UINT64_C(8)
#define FRAME_FUNCTION (2 * SLOT)
#define FRAME_BYTECODE (4 * SLOT)

/* A function's frames have these as their modules, by which rules/v8.classes knows them. */
enum tier {
    TIER_INTERPRETED,
    TIER_BASELINE,
    TIER_OPTIMISED,
};

static const char *const tier_modules[] = {"[V8 interpreted]", "[V8 baseline]", "[V8 optimised]"};

struct v8 {
    struct runtime runtime;
    struct v8_heap heap;
    struct v8_functions functions;
    struct v8_code code;
};

static struct v8 *v8_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct v8, runtime);
}

static void open_v8(struct runtime *runtime)
{
    struct v8_heap *heap = &v8_of(runtime)->heap;
    heap->remote = &runtime->remote;
    memcpy(&heap->layout, runtime->facts.words, sizeof(heap->layout));
    const struct v8_layout *layout = &heap->layout;
    struct v8_walk_settings settings = {layout->function_shared, layout->shared_script,
                                        v8_shared_literal(layout), v8_script_id(layout)};
    runtime->walk.walker = WALKER_V8;
    memcpy(runtime->walk.words, &settings, sizeof(settings));
}

static void close_v8(struct runtime *runtime)
{
    v8_functions_free(&v8_of(runtime)->functions);
    v8_code_free(&v8_of(runtime)->code);
}

struct naming_walk {
    struct v8 *v8;
    const struct runtime_stack *stack;
    struct frame_list *named;
    struct stack_copy copy;
    uint64_t isolate; /* each thread that runs JavaScript has its own */
    size_t next;      /* of the walked frames */
};

static uint64_t slot_at(const struct naming_walk *walk, uint64_t address)
{
    uint64_t value;
    return stack_copy_read(&walk->copy, address, &value) ? value : 0;
}

/* False for a built-in function, which keeps the name of its native code. */
static bool add_function(struct naming_walk *walk, struct v8_inlining function, enum tier tier)
{
    struct runtime *runtime = &walk->v8->runtime;
    struct runtime_frame_key key = {function.identity, walk->isolate << 2 | tier};
    frame_id frame = *runtime_frame_entry(runtime, key);
    if (!frame) {
        const struct v8_function *found = v8_function_of(
            &walk->v8->functions, &walk->v8->heap,
            (struct v8_function_key){walk->isolate, function.identity}, function.shared);
        if (found && !found->name)
            return false;
        if (found)
            frame = *runtime_frame_entry(runtime, key) =
                runtime_add_frame(runtime, (struct runtime_frame){found->name, tier_modules[tier],
                                                                  found->file, found->line});
    }
    frame_list_add(walk->named, frame ?: runtime_unknown_frame(runtime), NULL);
    return true;
}

/* The walker has none for a sleeper, or where native code used the frame pointer for other things.
 */
static struct v8_inlining walked_function(struct naming_walk *walk, uint64_t frame)
{
    const struct walked_frame *walked = walk->stack->walked;
    while (walk->next < walk->stack->walked_count && walked[walk->next].place < frame)
        walk->next++;
    if (walk->next == walk->stack->walked_count || walked[walk->next].place != frame)
        return (struct v8_inlining){0};
    return (struct v8_inlining){walked[walk->next].object, walked[walk->next].identity};
}

/* Its closure may have been moved since, so it counts only if it has the frame's own code. */
static struct v8_inlining function_now(const struct naming_walk *walk, uint64_t frame)
{
    const struct v8_heap *heap = &walk->v8->heap;
    uint64_t shared =
        v8_field(heap, slot_at(walk, frame - FRAME_FUNCTION), heap->layout.function_shared);
    uint64_t code = v8_field(heap, shared, V8_SHARED_DATA);
    if (v8_type(heap, code) == heap->layout.code_type)
        code = v8_field(heap, code, heap->layout.code_data);
    bool agrees = code && code == slot_at(walk, frame - FRAME_BYTECODE);
    return (struct v8_inlining){shared, agrees ? v8_identity_of(heap, shared) : 0};
}

/* `own` is the function whose frame the frame pointer shows. Returns whether it was added. */
static bool add_compiled(struct naming_walk *walk, uint64_t address, struct v8_inlining own,
                         uint64_t frame, bool *is_named)
{
    const struct v8_compiled *compiled =
        v8_compiled_at(&walk->v8->code, &walk->v8->heap, address, own.identity);
    *is_named = compiled && (compiled->is_baseline || compiled->outer.identity);
    if (compiled && compiled->is_regular_expression) {
        frame_list_add(walk->named,
                       runtime_add_frame(&walk->v8->runtime,
                                         (struct runtime_frame){"(regular expression)",
                                                                tier_modules[TIER_OPTIMISED]}),
                       NULL);
        return true;
    }
    if (compiled && compiled->is_baseline)
        return add_function(walk, own.identity ? own : function_now(walk, frame), TIER_BASELINE);
    /* Other code may have come to lie there, unless this one has just no frame yet. */
    if (!*is_named || (own.identity && own.identity != compiled->outer.identity &&
                       (walk->named->count || address - compiled->cached.range.start > 128)))
        return *is_named = false;
    for (int32_t at = v8_inlining_at(compiled, address); at != V8_NOT_INLINED;
         at = compiled->inlinings[at].caller)
        add_function(walk, compiled->inlinings[at], TIER_OPTIMISED);
    add_function(walk, compiled->outer, TIER_OPTIMISED);
    return !own.identity || own.identity == compiled->outer.identity;
}

static const char *native_name(const struct naming_walk *walk, size_t index)
{
    return catalog_frame_name(walk->v8->runtime.catalog, walk->stack->native->frames[index]);
}

/* Without symbols, built-in code is known by having no name in V8's own file. */
static bool is_builtin(const struct naming_walk *walk, size_t index)
{
    const char *name = native_name(walk, index);
    return walk->stack->native->sites[index]->module == walk->v8->runtime.module &&
           (text_starts_with(name, "Builtins_") || *name == '[');
}

static void add_native(struct naming_walk *walk, size_t index)
{
    const struct frame_list *native = walk->stack->native;
    frame_list_add(walk->named, native->frames[index], native->sites[index]);
}

static void name_frame(struct naming_walk *walk, size_t index)
{
    const struct frame_list *native = walk->stack->native;
    const struct site *site = native->sites[index];
    bool is_generated = site->kind == SITE_GENERATED, is_named = false;
    uint64_t frame = index + 1 < native->count ? native->stack_pointers[index + 1] - 2 * SLOT : 0;
    if (!is_generated && !is_builtin(walk, index)) {
        add_native(walk, index);
        return;
    }
    struct v8_inlining own = walked_function(walk, frame);
    if (is_generated && add_compiled(walk, site->address, own, frame, &is_named))
        return;
    const char *name = native_name(walk, index);
    bool is_trampoline = strstr(name, "InterpreterEntryTrampoline");
    if (is_trampoline && !own.identity && frame >= native->stack_pointers[index] + FRAME_BYTECODE)
        own = function_now(walk, frame);
    if (is_trampoline && (index || own.identity)) {
        add_function(walk, own, TIER_INTERPRETED);
        return;
    }
    size_t count = walk->named->count;
    if (!is_named && !(is_generated && own.identity))
        add_native(walk, index);
    if (!own.identity)
        return;
    /* Built-in code without a frame of its own runs in its caller's, and returns to the top. */
    uint64_t caller = slot_at(walk, native->stack_pointers[index]) - 1;
    if (!is_generated && !index && !strstr(name, "Handler") &&
        add_compiled(walk, caller, own, frame, &is_named))
        return;
    if (!add_function(walk, own, is_generated ? TIER_OPTIMISED : TIER_INTERPRETED) &&
        walk->named->count == count)
        add_native(walk, index);
}

static bool name_frames(struct runtime *runtime, const struct runtime_stack *stack,
                        struct frame_list *named)
{
    const struct raw_stack *raw = stack->raw;
    uint64_t bottom;
    if (!register_read(&raw->registers, dwarf_stack_pointer(ARCH_NATIVE), &bottom))
        return false;
    struct naming_walk walk = {v8_of(runtime),
                               stack,
                               named,
                               {bottom, raw->copy, raw->copy_size, .ranges = raw->ranges},
                               raw->tid};
    for (size_t i = 0; i < stack->native->count; i++)
        name_frame(&walk, i);
    return true;
}

const struct runtime_ops v8_ops = {
    .inspect = v8_inspect,
    .open = open_v8,
    .close = close_v8,
    .size = sizeof(struct v8),
    .name = "Node",
    .supported = "Node 20, 22 and 24",
    .needs_sites = true,
    .reads_code_late = true,
    .needs_walker = true,
    .yields_to_perf_map = true,
    .name_frames = name_frames,
};
