#include "python.h"

#include "base/text.h"
#include "base/units.h"
#include "code.h"
#include "objects.h"
#include "versions.h"

#define MODULE "[Python]"
#define EVALUATOR "_PyEval_EvalFrameDefault"
#define MOST_LISTED_THREADS 65536
#define MOST_INTERPRETERS 256
#define LIST_LIFETIME SECOND

/* Keys of frames that are no function's. */
enum {
    KEY_OF_GIL = 1,
};

struct listed_thread {
    uint64_t state, id;
};

struct python {
    struct runtime runtime;
    struct python_codes codes;
    ARRAY(struct listed_thread) threads;
    uint64_t listed_at;
    uint64_t gil_functions[4];     /* the offsets of those that were seen to wait for the GIL */
    uint64_t evaluator_frame_size; /* which a cold part without a name shares */
};

static struct python *python_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct python, runtime);
}

static const struct python_layout *layout_of(const struct runtime *runtime)
{
    return (const void *)runtime->walk.words;
}

static void open_python(struct runtime *runtime)
{
    struct python_layout layout;
    memcpy(&layout, runtime->facts.words, sizeof(layout));
    layout.interpreters += runtime->bias;
    layout.code_type += runtime->bias;
    layout.gil += layout.gil ? runtime->bias : 0;
    runtime->walk.walker = WALKER_PYTHON;
    memcpy(runtime->walk.words, &layout, sizeof(layout));
}

static void close_python(struct runtime *runtime)
{
    python_codes_free(&python_of(runtime)->codes);
    ARRAY_FREE(&python_of(runtime)->threads);
}

static const struct python_code *code_of(struct runtime *runtime, const struct walked_frame *frame)
{
    return python_code_of(&python_of(runtime)->codes, &runtime->remote, layout_of(runtime), frame);
}

static void learn(struct runtime *runtime, const struct runtime_stack *stack)
{
    for (size_t i = 0; i < stack->walked_count; i++)
        if (stack->walked[i].object)
            code_of(runtime, &stack->walked[i]);
}

static void list_threads(struct python *python)
{
    struct remote *remote = &python->runtime.remote;
    const struct python_layout *layout = layout_of(&python->runtime);
    uint64_t interpreter = remote_word(remote, layout->interpreters);
    python->threads.count = python->listed_at = 0;
    for (size_t i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        for (uint64_t state = remote_word(remote, interpreter + layout->interpreter_threads);
             state && python->threads.count < MOST_LISTED_THREADS;
             state = remote_word(remote, state + layout->thread_next)) {
            uint64_t id = remote_word(remote, state + layout->thread_id);
            ARRAY_PUSH(&python->threads, {state, id});
        }
        interpreter = remote_word(remote, interpreter + layout->interpreter_next);
    }
    python->listed_at = clock_read(CLOCK_MONOTONIC);
}

/*
 * A thread's id is the address of its descriptor, at the top of its own stack. The first thread's
 * stack lies above them all, and its state is the oldest.
 */
static void find_sleeper(struct runtime *runtime, struct walk *walk)
{
    struct python *python = python_of(runtime);
    if (clock_read(CLOCK_MONOTONIC) > python->listed_at + LIST_LIFETIME)
        list_threads(python);
    const struct listed_thread *nearest = NULL;
    ARRAY_FOR_EACH (thread, &python->threads)
        if (thread->id > walk->stack_pointer && (!nearest || thread->id < nearest->id))
            nearest = thread;
    if (!nearest && python->threads.count)
        nearest = &python->threads.items[python->threads.count - 1];
    walk->memo.thread = nearest ? nearest->state : 0;
    walk->thread_pointer = nearest ? nearest->id : UINT64_MAX;
}

/* 0 for one that is not shown. */
static frame_id frame_of(struct runtime *runtime, const struct walked_frame *walked, uint64_t marks)
{
    struct runtime_frame_key key = {walked->identity, marks << 32 | (uint32_t)walked->position};
    frame_id known = *runtime_frame_entry(runtime, key);
    if (known)
        return known;
    const struct python_code *code = code_of(runtime, walked);
    if (!code || code->is_hidden)
        return code ? 0 : runtime_unknown_frame(runtime);
    uint32_t line = python_line_at(code, layout_of(runtime)->minor, walked->position);
    return *runtime_frame_entry(runtime, key) = runtime_add_frame(
               runtime, (struct runtime_frame){code->name, MODULE, code->file, line, marks});
}

struct merge {
    struct runtime *runtime;
    const struct runtime_stack *stack;
    struct frame_list *named;
    string_id interpreter; /* its module */
    size_t next;           /* of the walked frames */
    bool has_marked;
};

static const struct frame *native_frame(const struct merge *merge, size_t index)
{
    return catalog_frame(merge->runtime->catalog, merge->stack->native->frames[index]);
}

static const char *native_name(const struct merge *merge, size_t index)
{
    return catalog_string(merge->runtime->catalog, native_frame(merge, index)->name);
}

/* The walked frames that one call of the evaluator runs end with the one that has a place. */
static size_t end_of_call(const struct merge *merge)
{
    size_t end = merge->next;
    while (layout_of(merge->runtime)->minor > 9 && end + 1 < merge->stack->walked_count &&
           !merge->stack->walked[end].place)
        end++;
    return end;
}

static void add_walked_until(struct merge *merge, size_t end)
{
    for (; merge->next <= end; merge->next++) {
        const struct walked_frame *walked = &merge->stack->walked[merge->next];
        bool marks = !merge->has_marked && walked->flags & WALKED_HOLDS_LOCK;
        frame_id frame =
            walked->object ? frame_of(merge->runtime, walked, marks ? FRAME_HOLDS_GIL : 0) : 0;
        if (frame)
            frame_list_add(merge->named, frame, NULL);
        merge->has_marked |= frame != 0;
    }
}

static bool is_evaluator(const struct merge *merge, size_t index)
{
    const struct frame_list *native = merge->stack->native;
    struct python *python = python_of(merge->runtime);
    if (native_frame(merge, index)->module != merge->interpreter)
        return false;
    uint64_t size = index + 1 < native->count
                        ? excess(native->stack_pointers[index + 1], native->stack_pointers[index])
                        : 0;
    if (!text_starts_with(native_name(merge, index), EVALUATOR))
        return size && size == python->evaluator_frame_size && *native_name(merge, index) == '[';
    if (index && size)
        python->evaluator_frame_size = size;
    return true;
}

/* Whether the next call of the evaluator is this native frame. 3.9 has no places to tell by. */
static bool runs_next_call(const struct merge *merge, size_t index, size_t evaluators_left)
{
    const struct frame_list *native = merge->stack->native;
    uint64_t place = merge->stack->walked[end_of_call(merge)].place;
    if (place)
        return index + 1 < native->count && frame_list_reaches(native, index, place);
    /* An evaluator that is just starting has no frame yet, so they are counted from outside. */
    size_t frames_left = merge->stack->walked_count - 1 - merge->next;
    return is_evaluator(merge, index) && (layout_of(merge->runtime)->minor > 9 || native->is_cut ||
                                          frames_left >= evaluators_left);
}

/*
 * The function that takes the GIL has no name once it is stripped. But nothing else in the
 * interpreter waits for a condition variable: its other locks are semaphores.
 */
static bool takes_gil(const struct merge *merge, size_t index)
{
    uint64_t *known = python_of(merge->runtime)->gil_functions;
    uint64_t function = native_frame(merge, index)->offset;
    const char *callee = index ? native_name(merge, index - 1) : "";
    bool waits = strstr(callee, "pthread_cond_") && strstr(callee, "wait");
    if (!waits && !strstr(callee, "pthread_mutex_lock"))
        return false;
    for (size_t i = 0; i < COUNT_OF(python_of(merge->runtime)->gil_functions); i++) {
        if (waits && !known[i])
            known[i] = function;
        if (known[i] == function)
            return true;
    }
    return waits;
}

static frame_id gil_frame(struct runtime *runtime)
{
    frame_id *frame = runtime_frame_entry(runtime, (struct runtime_frame_key){KEY_OF_GIL});
    return *frame =
               *frame
                   ?: runtime_add_frame(runtime, (struct runtime_frame){"[GIL]", MODULE,
                                                                        .marks = FRAME_AWAITS_GIL});
}

/* These say what a wait or a pause is. */
static bool is_telling(const char *name)
{
    return text_starts_with(name, "PyThread_acquire_lock") ||
           text_starts_with(name, "_PyParkingLot_Park") || text_starts_with(name, "gc_collect") ||
           text_starts_with(name, "_queue_SimpleQueue_get");
}

static void add_native(struct merge *merge, size_t index)
{
    const struct frame_list *native = merge->stack->native;
    const struct frame *frame = native_frame(merge, index);
    bool is_root = index + 1 == native->count && !native->is_cut;
    if (frame->module == merge->interpreter && !is_root) {
        if (takes_gil(merge, index))
            frame_list_add(merge->named, gil_frame(merge->runtime), NULL);
        if (!is_telling(native_name(merge, index)))
            return;
    }
    frame_list_add(merge->named, native->frames[index], native->sites[index]);
}

/* A sleeper that runs no Python is taken for the thread whose stack lies above its own. */
static bool is_another_threads(const struct merge *merge, size_t evaluators)
{
    const struct frame_list *native = merge->stack->native;
    return !evaluators && !native->is_cut &&
           !(merge->stack->walked[end_of_call(merge)].place - native->stack_pointers[0] <
             native->stack_pointers[native->count - 1] - native->stack_pointers[0]);
}

static bool name_frames(struct runtime *runtime, const struct runtime_stack *stack,
                        struct frame_list *named)
{
    const struct frame_list *native = stack->native;
    if (!stack->walked_count)
        return false;
    struct merge merge = {runtime, stack, named,
                          catalog_add_string(runtime->catalog, runtime->module->path)};
    size_t evaluators = 0, last = stack->walked_count - 1;
    for (size_t i = 0; i < native->count; i++)
        evaluators += is_evaluator(&merge, i);
    if (is_another_threads(&merge, evaluators))
        return false;
    bool is_whole = stack->walked[last].flags & WALKED_IS_END;
    for (size_t i = 0; i < native->count; i++) {
        bool is_root = i + 1 == native->count && !native->is_cut;
        bool is_evaluating = is_evaluator(&merge, i);
        if (is_root && merge.next <= last)
            add_walked_until(&merge, last);
        add_native(&merge, i);
        while (merge.next <= last && runs_next_call(&merge, i, evaluators)) {
            add_walked_until(&merge, end_of_call(&merge));
            if (!is_whole && merge.next > last)
                frame_list_add(named, runtime_unknown_frame(runtime), NULL);
            if (layout_of(runtime)->minor == 9)
                break;
        }
        evaluators -= is_evaluating && evaluators;
    }
    if (merge.next <= last)
        add_walked_until(&merge, last);
    return true;
}

/* A thread of the module threading begins in a method of its Thread. */
static bool name_thread(struct runtime *runtime, const struct runtime_stack *stack, char *name)
{
    const struct python_layout *layout = layout_of(runtime);
    const struct walked_frame *end = stack->walked + stack->walked_count, *first = end;
    if (!stack->walked_count || !((--end)->flags & WALKED_IS_END))
        return false;
    while (first > stack->walked && !(--first)->object)
        ;
    const struct python_code *code = first->object ? code_of(runtime, first) : NULL;
    if (!code || !text_ends_with(code->name, "_bootstrap") ||
        !text_ends_with(code->file, "threading.py"))
        return false;
    struct remote *remote = &runtime->remote;
    uint64_t frame = end->identity, untagged = ~UINT64_C(7);
    uint64_t self = remote_word(remote, frame + layout->frame_locals) & untagged;
    return python_read_string(remote, layout, python_attribute(remote, layout, self, "_name"),
                              name) &&
           (remote_word(remote, frame + layout->frame_code) & untagged) == first->object;
}

const struct runtime_ops python_ops = {
    .inspect = python_inspect,
    .open = open_python,
    .close = close_python,
    .size = sizeof(struct python),
    .name = "Python",
    .supported = "CPython 3.9 to 3.14, built with the GIL",
    .needs_walker = true,
    .yields_to_perf_map = true,
    .learn = learn,
    .find_sleeper = find_sleeper,
    .name_frames = name_frames,
    .name_thread = name_thread,
};
