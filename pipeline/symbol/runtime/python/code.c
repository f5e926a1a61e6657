#include "code.h"

#include "base/units.h"
#include "objects.h"

#define MOST_KEPT_BYTES (16 * MIB)
#define LONGEST_LINE_TABLE (256 * KIB)

static void forget_all(struct python_codes *codes)
{
    for (uint32_t i = 0; i < codes->by_identity.count; i++)
        free(((struct python_code *)table_at(&codes->by_identity, i))->name);
    table_free(&codes->by_identity);
    codes->size = 0;
}

void python_codes_free(struct python_codes *codes)
{
    forget_all(codes);
    buffer_free(&codes->lines);
}

static bool read_head(struct remote *remote, const struct python_layout *layout,
                      const struct walked_frame *frame, struct walk *head)
{
    if (!remote_read(remote, frame->object, head->scratch, PY_CODE_READ))
        return false;
    uint64_t hash = remote_word(remote, scratch_word(head, layout->code_name) + PY_STRING_HASH);
    return scratch_word(head, PY_OBJECT_TYPE) == layout->code_type &&
           python_identity(layout, head, frame->object, hash) == frame->identity;
}

/* Of a long table only the start is copied, and the rest may be gone. */
static void read_lines(struct remote *remote, uint64_t table, struct buffer *lines)
{
    size_t whole = lesser(remote_word(remote, table + PY_OBJECT_SIZE), LONGEST_LINE_TABLE);
    size_t start = lesser(whole, PY_MOST_LINE_TABLE);
    lines->size = 0;
    char *bytes = buffer_reserve(lines, whole + 1);
    if (!remote_read(remote, table + PY_BYTES_DATA, bytes, start))
        return;
    bool is_whole =
        remote_word(remote, table + PY_OBJECT_SIZE) == whole &&
        remote_read(remote, table + PY_BYTES_DATA + start, bytes + start, whole - start);
    lines->size = is_whole ? whole : start;
}

const struct python_code *python_code_of(struct python_codes *codes, struct remote *remote,
                                         const struct python_layout *layout,
                                         const struct walked_frame *frame)
{
    if (codes->size > MOST_KEPT_BYTES)
        forget_all(codes);
    if (!codes->by_identity.key_size)
        codes->by_identity = TABLE_OF(struct python_code, identity);
    struct python_code *code = table_find(&codes->by_identity, &frame->identity);
    if (code || !frame->identity)
        return code;
    struct walk head;
    char name[RUNTIME_NAME_SIZE], file[RUNTIME_NAME_SIZE];
    if (!read_head(remote, layout, frame, &head) ||
        !python_read_string(remote, layout, scratch_word(&head, layout->code_qualified_name),
                            name) ||
        !python_read_string(remote, layout, scratch_word(&head, layout->code_file), file))
        return NULL;
    read_lines(remote, scratch_word(&head, layout->code_lines), &codes->lines);
    /* It may have been freed meanwhile. */
    if (!read_head(remote, layout, frame, &head))
        return NULL;
    size_t size = strlen(name) + strlen(file) + 2 + codes->lines.size;
    codes->size += size + sizeof(*code);
    code = table_insert(&codes->by_identity, &frame->identity, NULL);
    code->name = allocate(size, 1);
    code->file = stpcpy(code->name, name) + 1;
    code->lines = memcpy(stpcpy(code->file, file) + 1, codes->lines.bytes, codes->lines.size);
    code->lines_size = (uint32_t)codes->lines.size;
    code->first_line = scratch_int(&head, layout->code_first_line);
    code->is_hidden = !strcmp(name, file) && !strcmp(name, "__init__");
    return code;
}

/* Pairs of how far the code advances and how far the line does. */
static int64_t line_in_pairs(const struct python_code *code, unsigned minor, int64_t position)
{
    int64_t line = code->first_line, end = 0;
    for (uint32_t i = 0; i + 1 < code->lines_size; i += 2) {
        int8_t change = (int8_t)code->lines[i + 1];
        bool has_none = minor == 10 && change == INT8_MIN;
        end += code->lines[i];
        if (minor == 9 && position < end)
            return line;
        line += has_none ? 0 : change;
        if (position < end)
            return has_none ? 0 : line;
    }
    return minor == 9 && code->lines_size != PY_MOST_LINE_TABLE ? line : 0;
}

/* In chunks of six bits, with the sign in the lowest. */
static int64_t signed_change(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        value |= (uint64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has the top bit. It holds a form and a number of instructions. */
static int64_t line_in_locations(const struct python_code *code, int64_t position)
{
    enum {
        SAME_LINE = 10,
        NO_COLUMNS = 13,
        NO_LOCATION = 15
    };
    int64_t line = code->first_line, reached = 0;
    const uint8_t *end = code->lines + code->lines_size;
    for (const uint8_t *at = code->lines; at < end; at++) {
        if (!(*at & 128))
            continue;
        int form = *at >> 3 & 15;
        if (form > SAME_LINE && form != NO_LOCATION)
            line += form < NO_COLUMNS ? form - SAME_LINE : signed_change(at + 1, end);
        reached += INT64_C(2) * ((*at & 7) + 1);
        if (position < reached)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(const struct python_code *code, unsigned minor, int32_t position)
{
    int64_t line = position < 0  ? code->first_line
                   : minor >= 11 ? line_in_locations(code, position)
                                 : line_in_pairs(code, minor, position);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
