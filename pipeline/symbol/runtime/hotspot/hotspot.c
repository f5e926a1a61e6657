#include "hotspot.h"

#include "frames.h"
#include "threads.h"

struct hotspot {
    struct runtime runtime;
    struct java_stacks stacks;
    struct java_threads threads;
};

static struct hotspot *hotspot_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct hotspot, runtime);
}

static void open_hotspot(struct runtime *runtime)
{
    hotspot_of(runtime)->stacks.runtime = runtime;
}

static void close_hotspot(struct runtime *runtime)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    blobs_free(&hotspot->stacks.blobs);
    java_methods_free(&hotspot->stacks.methods);
    ARRAY_FREE(&hotspot->stacks.frames);
    ARRAY_FREE(&hotspot->threads.list);
}

static bool unwind_java(struct runtime *runtime, struct generated_step *step)
{
    return java_unwind(&hotspot_of(runtime)->stacks, step);
}

/* Each run of Java frames has left one native frame, which it now replaces. */
static bool name_frames(struct runtime *runtime, const struct runtime_stack *stack,
                        struct frame_list *named)
{
    const struct java_stacks *java = &hotspot_of(runtime)->stacks;
    const struct frame_list *native = stack->native;
    size_t next = 0;
    for (size_t i = 0; i < native->count; i++) {
        if (native->sites[i]->kind != SITE_OF_RUNTIME) {
            frame_list_add(named, native->frames[i], native->sites[i]);
            continue;
        }
        for (; next < java->frames.count && java->frames.items[next]; next++)
            frame_list_add(named, java->frames.items[next], NULL);
        next++;
    }
    return next;
}

static bool name_thread(struct runtime *runtime, const struct runtime_stack *stack, char *name)
{
    struct hotspot *hotspot = hotspot_of(runtime);
    uint64_t at;
    return register_read(&stack->raw->registers, dwarf_stack_pointer(ARCH_NATIVE), &at) &&
           vm_prepare(&hotspot->stacks.vm, runtime) &&
           java_thread_name(&hotspot->threads, &hotspot->stacks.vm, runtime, at, name);
}

const struct runtime_ops hotspot_ops = {
    .inspect = vm_inspect,
    .open = open_hotspot,
    .close = close_hotspot,
    .size = sizeof(struct hotspot),
    .name = "Java",
    .supported = "HotSpot 11 to 21, and 25",
    .needs_sites = true,
    .reads_code_late = true,
    .unwind = unwind_java,
    .name_frames = name_frames,
    .name_thread = name_thread,
};
