#include "blobs.h"

#include "base/units.h"

#define MOST_HOPS 1024
#define FREE_SEGMENT 0xff
#define LARGEST_HEAD 512
#define LARGEST_BLOB (4 * MIB)
/* Code that was in use so recently can only just have been replaced. */
#define RECENT SECOND

/* Each segment of a heap has a byte that says how far to go back towards the start of its block. */
static uint64_t find_start(const struct vm *vm, uint64_t address)
{
    const struct code_heap *heap = vm_heap_of(vm, address);
    uint64_t segment = heap ? (address - heap->range.start) >> heap->shift : 0;
    for (unsigned hops = 0; heap && hops < MOST_HOPS; hops++) {
        uint8_t back;
        if (!remote_read(vm->remote, heap->segments + segment, &back, 1) || back == FREE_SEGMENT)
            break;
        if (!back)
            return heap->range.start + (segment << heap->shift) + vm->at[AT_BLOCK_SIZE];
        segment -= back;
    }
    return 0;
}

static uint64_t used_at(const struct vm *vm, uint64_t start)
{
    return start - vm->at[AT_BLOCK_SIZE] + vm->at[AT_BLOCK_USED];
}

/* A freed blob keeps its head until something is written over it. */
static bool is_in_place(const struct vm *vm, const struct blob *blob)
{
    return (uint8_t)remote_watch(vm->remote, used_at(vm, blob->cached.range.start)) == 1 &&
           (uint32_t)remote_watch(vm->remote, blob->identity_at) == blob->identity;
}

struct head {
    const struct vm *vm;
    uint64_t start;
    uint8_t bytes[LARGEST_HEAD];
};

static uint64_t field_of(const struct head *head, unsigned field, size_t size)
{
    uint64_t value = 0;
    if (head->vm->at[field] <= sizeof(head->bytes) - size)
        memcpy(&value, head->bytes + head->vm->at[field], size);
    return value;
}

static uint64_t pointer_of(const struct head *head, unsigned field)
{
    return field_of(head, field, sizeof(uint64_t));
}

static uint64_t int_of(const struct head *head, unsigned field)
{
    return field_of(head, field, sizeof(int32_t));
}

enum table_kind {
    TABLE_METADATA,
    TABLE_PLACES,
    TABLE_SCOPES,
    TABLE_CODE,
    TABLE_COUNT,
};

/* Java 25 keeps them outside the code cache. */
static void find_tables(const struct head *head, struct address_range *tables)
{
    if (head->vm->at[AT_BLOB_MUTABLE]) {
        uint64_t fixed = pointer_of(head, AT_NMETHOD_IMMUTABLE);
        uint64_t changing = pointer_of(head, AT_BLOB_MUTABLE);
        uint64_t scopes = fixed + int_of(head, AT_NMETHOD_SCOPES_OFFSET);
        tables[TABLE_METADATA] =
            (struct address_range){changing + int_of(head, AT_BLOB_RELOCATIONS),
                                   changing + int_of(head, AT_BLOB_MUTABLE_SIZE)};
        tables[TABLE_PLACES] = (struct address_range){fixed + int_of(head, AT_NMETHOD_PCS), scopes};
        tables[TABLE_SCOPES] =
            (struct address_range){scopes, fixed + int_of(head, AT_NMETHOD_IMMUTABLE_SIZE)};
        return;
    }
    uint64_t scopes = pointer_of(head, AT_NMETHOD_SCOPES);
    uint64_t places = head->start + int_of(head, AT_NMETHOD_PCS);
    tables[TABLE_METADATA] =
        (struct address_range){head->start + int_of(head, AT_NMETHOD_METADATA), scopes};
    tables[TABLE_PLACES] =
        (struct address_range){places, head->start + int_of(head, AT_NMETHOD_DEPENDENCIES)};
    tables[TABLE_SCOPES] = (struct address_range){scopes, places};
}

static bool read_head(struct head *head, struct blob *blob, struct address_range *tables)
{
    const struct vm *vm = head->vm;
    char name[sizeof("native nmethod")];
    if (!head->start || !remote_read(vm->remote, head->start, head->bytes,
                                     lesser(vm->at[AT_NMETHOD_SIZE], sizeof(head->bytes))))
        return false;
    remote_text(vm->remote, pointer_of(head, AT_BLOB_NAME), name, sizeof(name));
    bool is_method = strstr(name, "nmethod");
    uint64_t code = vm->at[AT_BLOB_CODE] ? pointer_of(head, AT_BLOB_CODE)
                                         : head->start + int_of(head, AT_BLOB_CODE_OFFSET);
    int64_t complete = vm->at[AT_BLOB_CODE] ? (int32_t)int_of(head, AT_BLOB_FRAME_COMPLETE)
                                            : (int16_t)int_of(head, AT_BLOB_FRAME_COMPLETE);
    int32_t words = (int32_t)int_of(head, AT_BLOB_FRAME_SIZE);
    unsigned identity = is_method ? AT_NMETHOD_ID : AT_BLOB_NAME;
    *blob = (struct blob){{{head->start, head->start + int_of(head, AT_BLOB_SIZE)}},
                          head->start + vm->at[identity],
                          int_of(head, identity),
                          .frame_size = words > 0 ? (uint64_t)words * sizeof(uint64_t) : 0,
                          .frame_complete = complete < 0 ? 0 : code + (uint64_t)complete,
                          .code.address = code,
                          .is_called_natively = strstr(name, "flush_icache") ||
                                                strstr(name, "get_cpu_info") ||
                                                strstr(name, "VM_Version")};
    if (!is_method)
        return true;
    blob->method = pointer_of(head, AT_NMETHOD_METHOD);
    blob->stubs = head->start + int_of(head, AT_NMETHOD_STUBS);
    blob->saved_pc_offset = (int32_t)int_of(head, AT_NMETHOD_SAVED_PC);
    find_tables(head, tables);
    tables[TABLE_CODE] =
        (struct address_range){code, head->start + int_of(head, AT_BLOB_DATA_OFFSET)};
    return true;
}

static struct blob *read_blob(struct blobs *blobs, const struct vm *vm, uint64_t address)
{
    struct head head = {vm, find_start(vm, address)};
    struct blob found;
    struct address_range tables[TABLE_COUNT] = {0};
    if (!read_head(&head, &found, tables) || address >= found.cached.range.end ||
        address < head.start)
        return NULL;
    size_t starts[TABLE_COUNT], sizes[TABLE_COUNT];
    blobs->tables.size = 0;
    buffer_append(&blobs->tables, &found, sizeof(found));
    for (enum table_kind kind = 0; kind < TABLE_COUNT; kind++) {
        size_t size = sizes[kind] = excess(tables[kind].end, tables[kind].start);
        size_t padded = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
        if (size > LARGEST_BLOB || !remote_read(vm->remote, tables[kind].start,
                                                buffer_reserve(&blobs->tables, padded), size))
            return NULL;
        starts[kind] = blobs->tables.size;
        blobs->tables.size += padded;
    }
    /* It may have been freed meanwhile. What is watched may be from before it was made. */
    if (remote_number(vm->remote, used_at(vm, head.start), 1) != 1 ||
        remote_number(vm->remote, found.identity_at, sizeof(uint32_t)) != found.identity)
        return NULL;
    uint8_t *bytes =
        memcpy(allocate(blobs->tables.size, 1), blobs->tables.bytes, blobs->tables.size);
    struct blob *blob = (void *)bytes;
    blob->cached.size = blobs->tables.size;
    blob->metadata = (void *)(bytes + starts[TABLE_METADATA]);
    blob->metadata_count = sizes[TABLE_METADATA] / sizeof(*blob->metadata);
    blob->places = (void *)(bytes + starts[TABLE_PLACES]);
    blob->place_count = sizes[TABLE_PLACES] / sizeof(*blob->places);
    blob->scopes = bytes + starts[TABLE_SCOPES];
    blob->scopes_size = sizes[TABLE_SCOPES];
    blob->code.bytes = bytes + starts[TABLE_CODE];
    blob->code.size = sizes[TABLE_CODE];
    return blob;
}

const struct blob *blob_at(struct blobs *blobs, const struct vm *vm, uint64_t address)
{
    uint64_t time = vm->remote->time;
    struct blob *blob = code_cache_find(&blobs->cache, address);
    if (!blob || !is_in_place(vm, blob)) {
        bool was_recent = blob && blob->checked_at + RECENT > time;
        struct blob *newer = read_blob(blobs, vm, address);
        /* With nothing in its place, a stack can only be from before it was freed. */
        if (!newer)
            return was_recent || remote_has_ended(vm->remote) ? blob : NULL;
        bool is_same =
            blob && blob->identity_at == newer->identity_at && blob->identity == newer->identity;
        newer->trusted_from = is_same      ? blob->trusted_from
                              : was_recent ? clock_read(CLOCK_MONOTONIC)
                                           : 0;
        code_cache_add(&blobs->cache, &(blob = newer)->cached);
    }
    blob->checked_at = time;
    return time >= blob->trusted_from ? blob : NULL;
}

const struct scope_place *blob_place_from(const struct blob *blob, uint64_t pc)
{
    int64_t offset = (int64_t)(pc - blob->code.address);
    size_t low = 0;
    for (size_t high = blob->place_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (blob->places[middle].pc_offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < blob->place_count && blob->places[low].scope > 0 ? &blob->places[low] : NULL;
}

bool blob_scope(const struct blob *blob, const struct vm *vm, uint32_t offset, struct scope *scope)
{
    if (offset >= blob->scopes_size)
        return false;
    const uint8_t *at = blob->scopes + offset, *end = blob->scopes + blob->scopes_size;
    scope->caller = vm_next_number(vm, &at, end);
    uint32_t index = vm_next_number(vm, &at, end) - 1;
    /* It counts from the method's entry, which is -1. */
    scope->bytecode = excess(vm_next_number(vm, &at, end), 1);
    scope->method = index < blob->metadata_count ? blob->metadata[index] : 0;
    return scope->method && scope->caller != offset;
}

void blobs_free(struct blobs *blobs)
{
    code_cache_free(&blobs->cache);
    buffer_free(&blobs->tables);
}
