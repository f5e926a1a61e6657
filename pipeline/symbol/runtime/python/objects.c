#include "objects.h"

#include "base/units.h"
#include "symbol/runtime/characters.h"

#define MOST_ATTRIBUTES 256

enum {
    TYPE_FLAGS = 168,
    TYPE_DICT_OFFSET = 288,
    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    OBJECT_HEAD = 16,
};

bool python_read_string(struct remote *remote, const struct python_layout *layout, uint64_t string,
                        char *text)
{
    uint64_t head[PY_STRING_STATE / sizeof(uint64_t) + 1];
    if (!remote_read(remote, string, head, sizeof(head)))
        return false;
    uint64_t state = head[PY_STRING_STATE / sizeof(uint64_t)];
    unsigned width = python_character_size(state);
    if (width != 1 && width != 2 && width != 4)
        return false;
    uint64_t length = lesser(head[PY_OBJECT_SIZE / sizeof(uint64_t)], PY_MOST_TEXT / width);
    return characters_read(remote, string + python_string_data(layout, state), length, width, text);
}

/* A dictionary, or the keys that a class shares with the values of one instance. */
struct attributes {
    uint64_t keys, values; /* no values if they lie among the keys */
};

static struct attributes attributes_of(struct remote *remote, unsigned minor, uint64_t instance)
{
    uint64_t type = remote_word(remote, instance + PY_OBJECT_TYPE);
    uint64_t flags = remote_word(remote, type + TYPE_FLAGS), dictionary, values = 0;
    if (minor < 11 || !(flags & FLAG_MANAGED_DICT)) {
        dictionary = remote_word(remote, instance + remote_word(remote, type + TYPE_DICT_OFFSET));
    } else {
        dictionary = remote_word(remote, instance - 24);
        values = minor == 11                  ? remote_word(remote, instance - 32)
                 : minor == 12                ? (dictionary & 1 ? dictionary + 1 : 0)
                 : flags & FLAG_INLINE_VALUES ? (dictionary ? 0 : instance + OBJECT_HEAD)
                                              : 0;
    }
    struct attributes found =
        values ? (struct attributes){remote_word(remote, type + (minor == 11 ? 872 : 880)), values}
               : (struct attributes){remote_word(remote, dictionary + DICT_KEYS),
                                     remote_word(remote, dictionary + DICT_VALUES)};
    /* From 3.13 they follow a few counts. */
    found.values += found.values && minor >= 13 ? sizeof(uint64_t) : 0;
    return found;
}

struct key_entries {
    uint64_t first_key, stride, count;
};

/* The entries follow a table of indices. Each has a key and a value, and perhaps a hash first. */
static struct key_entries entries_of(struct remote *remote, unsigned minor, uint64_t keys)
{
    if (minor >= 11) {
        bool has_hashes = !remote_number(remote, keys + 10, 1);
        uint64_t indices = UINT64_C(1) << remote_number(remote, keys + 9, 1) % 32;
        return (struct key_entries){keys + 32 + indices + (has_hashes ? 8 : 0),
                                    has_hashes ? 24 : 16, remote_word(remote, keys + 24)};
    }
    uint64_t slots = remote_word(remote, keys + 8);
    return (struct key_entries){keys + 40 + slots * (slots <= UINT8_MAX ? 1 : 2) + 8, 24,
                                remote_word(remote, keys + 32)};
}

uint64_t python_attribute(struct remote *remote, const struct python_layout *layout,
                          uint64_t instance, const char *name)
{
    struct attributes attributes = attributes_of(remote, layout->minor, instance);
    struct key_entries entries = entries_of(remote, layout->minor, attributes.keys);
    char key[RUNTIME_NAME_SIZE];
    for (uint64_t i = 0; i < lesser(entries.count, MOST_ATTRIBUTES); i++) {
        uint64_t entry = entries.first_key + i * entries.stride;
        if (python_read_string(remote, layout, remote_word(remote, entry), key) &&
            !strcmp(key, name))
            return remote_word(remote, attributes.values ? attributes.values + i * sizeof(uint64_t)
                                                         : entry + sizeof(uint64_t));
    }
    return 0;
}
