#include "compiled.h"

#include "base/units.h"
#include "functions.h"
#include "walker_settings.h"

#define PAGE (4 * KIB)
#define CODE_ALIGNMENT 32
#define LARGEST_CODE MIB
#define MOST_INLININGS 1024
#define KIND_MASK 15
#define REGULAR_EXPRESSION_KIND 3
/* Maglev's and TurboFan's follow the baseline compiler's. */
#define OPTIMISED_KINDS 2
#define REREADING_INTERVAL (200 * MILLISECOND)

static bool is_stream_map(struct v8_code *code, const struct v8_heap *heap, uint64_t object,
                          uint64_t word)
{
    if (code->stream_map || !v8_is_object(word) || word >> 48)
        return word == code->stream_map && word;
    if (v8_type(heap, object) == heap->layout.stream_type)
        code->stream_map = word;
    return code->stream_map;
}

/* The instructions follow their object's head, so the nearest head below the address is theirs. */
static uint64_t find_stream(struct v8_code *code, const struct v8_heap *heap, uint64_t address)
{
    uint64_t words[PAGE / sizeof(uint64_t)], page = 0;
    uint64_t head = address / CODE_ALIGNMENT * CODE_ALIGNMENT - heap->layout.stream_start;
    for (; address - head < LARGEST_CODE; head -= CODE_ALIGNMENT) {
        if (page != head / PAGE * PAGE &&
            !remote_read(heap->remote, page = head / PAGE * PAGE, words, sizeof(words)))
            return 0;
        if (is_stream_map(code, heap, head + 1, words[head % PAGE / sizeof(uint64_t)]))
            return head + 1;
    }
    return 0;
}

static int32_t inlining_of(uint64_t position)
{
    return (int32_t)(position >> 31 & 0xffff) - 1;
}

/* Seven bits to a byte, with the sign in the lowest. */
static int64_t next_number(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        number |= (uint64_t)(**at & 127) << shift;
        if (!(*(*at)++ & 128))
            break;
    }
    return (int64_t)((number >> 1) ^ -(number & 1));
}

/* Pairs of differences: of the address, negative unless a statement begins, and of the position. */
static bool read_stretches(struct v8_code *code, const struct v8_heap *heap, uint64_t table)
{
    size_t size = (uint32_t)v8_integer(v8_field(heap, table, V8_ARRAY_LENGTH));
    code->positions.size = 0;
    if (size > LARGEST_CODE || !remote_read(heap->remote, table - 1 + V8_ARRAY_DATA,
                                            buffer_reserve(&code->positions, size + 1), size))
        return false;
    const uint8_t *at = (const uint8_t *)code->positions.bytes, *end = at + size;
    uint64_t offset = 0, position = 0;
    for (int32_t last = V8_NOT_INLINED; at < end;) {
        int64_t step = next_number(&at, end);
        offset += (uint64_t)(step < 0 ? -(step + 1) : step);
        position += (uint64_t)next_number(&at, end);
        if (inlining_of(position) != last)
            ARRAY_PUSH(&code->stretches, {(uint32_t)offset, last = inlining_of(position)});
    }
    return true;
}

static bool read_inlinings(struct v8_code *code, const struct v8_heap *heap, uint64_t data,
                           struct v8_inlining outer)
{
    struct {
        uint64_t position;
        int32_t literal;
    } entry;
    uint64_t literals = v8_element(heap, data, heap->layout.literals_index);
    uint64_t table = v8_element(heap, data, heap->layout.inlinings_index);
    size_t count = (uint32_t)v8_integer(v8_field(heap, table, V8_ARRAY_LENGTH)) / sizeof(entry);
    for (size_t i = 0; i < count; i++) {
        if (i == MOST_INLININGS ||
            !remote_read(heap->remote, table - 1 + V8_ARRAY_DATA + i * sizeof(entry), &entry,
                         sizeof(entry)))
            return false;
        uint64_t shared =
            entry.literal < 0 ? outer.shared : v8_element(heap, literals, entry.literal);
        struct v8_inlining inlining = {shared, v8_identity_of(heap, shared),
                                       inlining_of(entry.position)};
        if (inlining.caller >= (int64_t)i)
            return false;
        ARRAY_PUSH(&code->inlinings, inlining);
    }
    return true;
}

static bool read_optimised(struct v8_code *code, const struct v8_heap *heap,
                           struct v8_compiled *compiled)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t data = v8_field(heap, compiled->object, layout->code_data);
    uint64_t shared = v8_element(heap, data, layout->shared_index);
    /* It may be wrapped in an object that holds nothing else. */
    if (v8_type(heap, shared) != layout->shared_type)
        shared = v8_field(heap, shared, sizeof(uint64_t));
    compiled->outer = (struct v8_inlining){shared, v8_identity_of(heap, shared), V8_NOT_INLINED};
    return compiled->outer.identity && read_inlinings(code, heap, data, compiled->outer) &&
           (!code->inlinings.count ||
            read_stretches(code, heap, v8_field(heap, compiled->object, layout->code_positions)));
}

static struct v8_compiled *read_compiled(struct v8_code *code, const struct v8_heap *heap,
                                         uint64_t address)
{
    const struct v8_layout *layout = &heap->layout;
    uint64_t stream = find_stream(code, heap, address), start = stream - 1 + layout->stream_start;
    uint64_t object = v8_field(heap, stream, V8_STREAM_CODE);
    if (v8_type(heap, object) != layout->code_type)
        return NULL;
    unsigned kind = v8_field(heap, object, layout->code_flags) & KIND_MASK;
    struct v8_compiled found = {
        {{start, start + (uint32_t)v8_field(heap, object, layout->code_size)}},
        object,
        heap->remote->time,
        kind == layout->baseline_kind,
        kind == REGULAR_EXPRESSION_KIND};
    code->inlinings.count = code->stretches.count = 0;
    bool is_optimised = kind - layout->baseline_kind - 1 < OPTIMISED_KINDS;
    if (address >= found.cached.range.end || found.cached.range.end - start > LARGEST_CODE ||
        (is_optimised && !read_optimised(code, heap, &found)) ||
        v8_field(heap, object, V8_CODE_STREAM) != stream)
        return NULL;
    size_t inlinings = code->inlinings.count * sizeof(*found.inlinings);
    size_t stretches = code->stretches.count * sizeof(*found.stretches);
    found.cached.size = sizeof(found) + inlinings + stretches;
    struct v8_compiled *compiled = allocate(found.cached.size, 1);
    *compiled = found;
    char *after = (char *)(compiled + 1);
    compiled->inlinings = inlinings ? memcpy(after, code->inlinings.items, inlinings) : NULL;
    compiled->stretches =
        stretches ? memcpy(after + inlinings, code->stretches.items, stretches) : NULL;
    compiled->inlining_count = code->inlinings.count;
    compiled->stretch_count = code->stretches.count;
    return compiled;
}

const struct v8_compiled *v8_compiled_at(struct v8_code *code, const struct v8_heap *heap,
                                         uint64_t address, uint64_t expected)
{
    struct v8_compiled *compiled = code_cache_find(&code->cache, address);
    if (compiled) {
        uint64_t head = compiled->cached.range.start - heap->layout.stream_start;
        bool is_doubtful = expected && compiled->outer.identity &&
                           compiled->outer.identity != expected &&
                           heap->remote->time > compiled->read_at + REREADING_INTERVAL;
        if (!is_doubtful && remote_watch(heap->remote, head + V8_STREAM_CODE) == compiled->object)
            return compiled;
    }
    if (remote_has_ended(heap->remote))
        return compiled;
    compiled = read_compiled(code, heap, address);
    if (compiled)
        code_cache_add(&code->cache, &compiled->cached);
    return compiled;
}

int32_t v8_inlining_at(const struct v8_compiled *compiled, uint64_t address)
{
    size_t low = 0;
    for (size_t high = compiled->stretch_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compiled->stretches[middle].offset <= address - compiled->cached.range.start)
            low = middle + 1;
        else
            high = middle;
    }
    int32_t inlining = low ? compiled->stretches[low - 1].inlining : V8_NOT_INLINED;
    return inlining < (int64_t)compiled->inlining_count ? inlining : V8_NOT_INLINED;
}

void v8_code_free(struct v8_code *code)
{
    code_cache_free(&code->cache);
    ARRAY_FREE(&code->inlinings);
    ARRAY_FREE(&code->stretches);
    buffer_free(&code->positions);
}
