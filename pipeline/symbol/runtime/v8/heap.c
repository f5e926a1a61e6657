#include "heap.h"

#include "base/units.h"
#include "symbol/runtime/characters.h"
#include "walker_settings.h"

#define MOST_PARTS 64

/* The bits of a string's type, and its fields. */
enum {
    FIRST_OTHER_TYPE = 128,
    REPRESENTATION = 7,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16,
    SEQUENTIAL = 0,
    JOINED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    STRING_LENGTH = 8, /* in the upper half */
    STRING_FIRST = 16,
    STRING_SECOND = 24,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? remote_word(heap->remote, object - 1 + offset) : 0;
}

unsigned v8_type(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0);
    uint16_t type;
    return v8_is_object(map) &&
                   remote_read(heap->remote, map - 1 + heap->layout.map_type, &type, sizeof(type))
               ? type
               : UINT16_MAX;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
    if (index < 0 || index >= v8_integer(v8_field(heap, array, V8_ARRAY_LENGTH)))
        return 0;
    uint64_t element = v8_field(heap, array, V8_ARRAY_DATA + (uint64_t)index * sizeof(element));
    return element & 1 ? element & ~UINT64_C(2) : element;
}

static uint32_t length_of(const struct v8_heap *heap, uint64_t string)
{
    return (uint32_t)v8_integer(v8_field(heap, string, STRING_LENGTH));
}

bool v8_flat_string(const struct v8_heap *heap, uint64_t string, struct v8_characters *characters)
{
    uint64_t length = length_of(heap, string), offset = 0;
    for (size_t hops = 0; hops < MOST_PARTS; hops++) {
        unsigned type = v8_type(heap, string), kind = type & REPRESENTATION;
        unsigned width = type & IS_ONE_BYTE ? 1 : 2;
        uint64_t second = kind == SEQUENTIAL ? 0 : v8_field(heap, string, STRING_SECOND);
        if (type >= FIRST_OTHER_TYPE || (kind == EXTERNAL && type & IS_UNCACHED) ||
            (kind == JOINED && length_of(heap, second)))
            return false;
        if (kind == SEQUENTIAL || kind == EXTERNAL) {
            uint64_t data = kind == EXTERNAL ? second : string - 1 + STRING_FIRST;
            *characters = (struct v8_characters){data + offset * width, length, width};
            return true;
        }
        offset += kind == SLICED ? (uint32_t)v8_integer(second) : 0;
        string = v8_field(heap, string, STRING_FIRST);
    }
    return false;
}

bool v8_read_string(const struct v8_heap *heap, uint64_t string, char *text)
{
    uint64_t pending[MOST_PARTS] = {string};
    size_t count = 1, size = 0;
    char part[RUNTIME_NAME_SIZE];
    for (size_t steps = 0; count && count < MOST_PARTS && steps < 2 * (size_t)MOST_PARTS; steps++) {
        struct v8_characters flat;
        unsigned type = v8_type(heap, string = pending[--count]);
        if (type < FIRST_OTHER_TYPE && (type & REPRESENTATION) == JOINED) {
            pending[count++] = v8_field(heap, string, STRING_SECOND);
            pending[count++] = v8_field(heap, string, STRING_FIRST);
            continue;
        }
        if (!v8_flat_string(heap, string, &flat) ||
            !characters_read(heap->remote, flat.address, flat.length, flat.width, part)) {
            count = 1;
            break;
        }
        size_t length = lesser(strlen(part), RUNTIME_NAME_SIZE - 1 - size);
        memcpy(text + size, part, length);
        size += length;
    }
    text[count ? 0 : size] = '\0';
    return !count;
}
