#include "layout.h"

#include <stdio.h>

#include "base/text.h"

static const struct {
    int32_t major, minor;
    struct v8_layout layout;
} versions[] = {
    {11, 3, {.code_data = 16, .code_positions = 24, .code_flags = 48, .code_size = 56}},
    {12, 4, {.code_data = 8, .code_positions = 16, .code_flags = 48, .code_size = 52}},
    {13,
     6,
     {.shared_name = 24,
      .code_data = 8,
      .code_positions = 16,
      .code_flags = 52,
      .code_size = 56,
      .has_early_positions = true}},
};

#define AS_ROW(field, name, other_name) {offsetof(struct v8_layout, field), {name, other_name}},

static const struct {
    size_t field;
    const char *names[2];
} published[] = {V8_PUBLISHED(AS_ROW)};

static void read_published(const struct elf_file *file, Elf *elf, struct v8_layout *layout)
{
    struct wanted_symbol symbols[2 * COUNT_OF(published)];
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        symbols[i] =
            (struct wanted_symbol){string_format("v8dbg_%s", published[i / 2].names[i % 2] ?: "")};
    runtime_find_symbols(elf, SHT_DYNSYM, symbols, COUNT_OF(symbols));
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        uint16_t value;
        if (runtime_read_file(file, elf, symbols[i].address, &value, sizeof(value)))
            memcpy((char *)layout + published[i / 2].field, &value, sizeof(value));
        free((char *)symbols[i].name);
    }
}

static bool is_complete(const struct v8_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(published); i++)
        if (!*(const uint16_t *)((const char *)layout + published[i].field))
            return false;
    /* A build with compressed pointers has other sizes throughout. */
    return layout->code_size && layout->tagged_size == sizeof(uint64_t);
}

bool v8_inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts)
{
    struct wanted_symbol symbols[] = {{"_ZN2v88internal7Version6major_E"},
                                      {"_ZN2v88internal7Version6minor_E"}};
    runtime_find_symbols(elf, SHT_DYNSYM, symbols, COUNT_OF(symbols));
    int32_t major, minor;
    if (!runtime_read_file(file, elf, symbols[0].address, &major, sizeof(major)) ||
        !runtime_read_file(file, elf, symbols[1].address, &minor, sizeof(minor)))
        return false;
    snprintf(facts->version, sizeof(facts->version), "with V8 %d.%d", major, minor);
    struct v8_layout layout = {0};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            layout = versions[i].layout;
    read_published(file, elf, &layout);
    facts->is_unsupported = !is_complete(&layout);
    memcpy(facts->words, &layout, sizeof(layout));
    return true;
}
