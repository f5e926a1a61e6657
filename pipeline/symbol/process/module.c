#include "module.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/units.h"
#include "mapped_file.h"
#include "symbol/elf/debug_file.h"
#include "symbol/elf/demangle.h"
#include "symbol/elf/mini_debug.h"

#define MAX_CACHED_ADDRESSES 50000
/* With its rule, the rule's locations, and libdw's note of the function. */
#define BYTES_PER_RULE 320
#define BYTES_PER_FRAME 32

#define STALLED "it could not be read in time"

struct cached_frame {
    uint64_t address;
    frame_id frame;
};

struct module *module_new(uint32_t pid, const struct mapping *mapping)
{
    struct module *module = NEW(struct module);
    module->path = mapping_plain_path(mapping);
    module->origin = *mapping;
    module->origin.path = string_copy(mapping->path);
    module->pid = pid;
    module->file = module->debug = CLOSED_ELF_FILE;
    module->rules = TABLE_OF(struct cached_rule, address);
    module->calls = TABLE_OF(struct cached_call, address);
    module->frames = TABLE_OF(struct cached_frame, address);
    return module;
}

void module_forget_addresses(struct module *module)
{
    for (uint32_t i = 0; i < module->rules.count; i++)
        free(((struct cached_rule *)table_at(&module->rules, i))->rule);
    table_free(&module->rules);
    table_free(&module->calls);
    table_free(&module->frames);
}

void module_trim(struct module *module)
{
    if (module->rules.count > MAX_CACHED_ADDRESSES || module->frames.count > MAX_CACHED_ADDRESSES ||
        module->calls.count > MAX_CACHED_ADDRESSES)
        module_forget_addresses(module);
}

void module_unload(struct module *module)
{
    bounded_call_release(&module->loading);
    module_forget_addresses(module);
    ARRAY_FREE(&module->stubs);
    cfi_free(&module->cfi);
    go_table_free(&module->go);
    symbol_table_free(&module->symbols);
    elf_file_close(&module->debug);
    module->is_loaded = false;
}

void module_close(struct module *module)
{
    /* Only loading finds the debug file. */
    if (module->debug.descriptor >= 0 || module->loading)
        module_unload(module);
    bounded_close(&module->file.descriptor);
}

void module_free(struct module *module)
{
    if (!module)
        return;
    module_unload(module);
    elf_file_close(&module->file);
    free((char *)module->origin.path);
    free(module->path);
    free(module);
}

#define ARRAY_BYTES(array) ((array)->capacity * ARRAY_ITEM_SIZE(array))

uint64_t module_size(const struct module *module)
{
    return ARRAY_BYTES(&module->symbols.symbols) + module->symbols.names.size + module->cfi.size +
           ARRAY_BYTES(&module->cfi.functions) + ARRAY_BYTES(&module->go.functions) +
           module->go.heights.size + (uint64_t)module->rules.count * BYTES_PER_RULE +
           ((uint64_t)module->frames.count + module->calls.count) * BYTES_PER_FRAME;
}

/*
 * The latest time at which the content may have changed. A copy can keep an old mtime but not an
 * old ctime. Deleting a file also sets its ctime, so that is ignored for a deleted one.
 */
static uint64_t last_write(const struct file_status *status)
{
    if (status->links)
        return status->changed;
    return status->born > status->modified ? status->born : status->modified;
}

static bool has_changed(const struct file_status *then, const struct file_status *now)
{
    return now->size != then->size || now->modified != then->modified || now->born != then->born ||
           (now->links && now->changed != then->changed);
}

bool module_has_changed(const struct module *module)
{
    struct file_status now = cached_status(module->file.descriptor);
    return has_changed(&module->file.status, &now);
}

/* A time in the future comes from a file server's clock, and is ignored. */
static void date_content(struct module *module)
{
    module->written_at = last_write(&module->file.status) ?: 1;
    uint64_t monotonic = clock_read(CLOCK_MONOTONIC), utc = clock_read(CLOCK_REALTIME);
    bool is_dated = !module->archive && module->path[0] == '/' && module->written_at <= utc;
    module->valid_from = is_dated ? excess(monotonic, utc - module->written_at) : 0;
}

static bool open_in_debug_dirs(const struct module *module, struct elf_file *file)
{
    struct build_id id = mapping_build_id(&module->origin);
    return module->naming && module->naming->finder &&
           debug_finder_open(module->naming->finder, &id, file);
}

/* A debug file has no code to unwind by, so it only names the frames afterwards. */
static bool open_archived(struct module *module, struct elf_file *file)
{
    if (archive_open(module->archive, file, &module->origin) ||
        (open_in_debug_dirs(module, file) && elf_file_has_section(file, ".text")))
        return true;
    elf_file_close(file);
    return false;
}

static bool open_live(struct module *module, struct elf_file *file, uint32_t pid,
                      const struct mapping *mapping)
{
    AUTO_CLOSE int pinned = file_pins_open(module->pins, mapping);
    bool is_open = mapped_file_reopen(file, pinned, mapping) ||
                   mapped_file_open(file, module->roots, pid, mapping);
    int failure = is_open ? 0 : errno;
    module->temporary_error = failure == ETIMEDOUT ? STALLED
                              : failure == EWOULDBLOCK
                                  ? "opening it would break a write lease on it"
                                  : NULL;
    return is_open || mapped_file_reopen(file, module->file.descriptor, mapping);
}

/* Takes `file`, if it is the module's. */
static bool adopt_file(struct module *module, struct elf_file *file)
{
    struct build_id first = mapping_build_id(&module->origin);
    bool is_first = !module->written_at;
    if (!is_first && (first.size || file->build_id.size) &&
        !build_id_equal(&first, &file->build_id))
        return false;
    /* With the same build id, it has only been touched, stripped or copied. */
    bool is_new = is_first || (!first.size && has_changed(&module->file.status, &file->status));
    elf_file_close(&module->file);
    module->file = *file;
    *file = CLOSED_ELF_FILE;
    if (is_new) {
        module_unload(module);
        date_content(module);
        memcpy(module->origin.build_id, module->file.build_id.bytes, MAX_BUILD_ID_SIZE);
        module->origin.build_id_size = module->file.build_id.size;
    }
    return true;
}

bool module_open(struct module *module, uint32_t pid, const struct mapping *mapping)
{
    CLEANUP(elf_file_close) struct elf_file file = CLOSED_ELF_FILE;
    bool is_adopted =
        (module->archive ? open_archived(module, &file) : open_live(module, &file, pid, mapping)) &&
        adopt_file(module, &file);
    module->is_missing = !module_is_open(module);
    return is_adopted;
}

static void open_debug_file(struct module *module, int root)
{
    const struct archive *archive = module->archive;
    if (debug_file_open(&module->debug, &module->file, module->path, root) ||
        (archive && archive_open_debug(archive, &module->debug, &module->file.build_id)))
        return;
    /* A server should not be asked for what the file has itself. */
    bool wants_lines = module->naming && module->naming->inlines;
    if (!elf_file_has_section(&module->file, wants_lines ? ".debug_info" : ".symtab") &&
        open_in_debug_dirs(module, &module->debug))
        return;
    if (mini_debug_open(&module->debug, &module->file) == MINI_DEBUG_TOO_LARGE)
        module->load_warning = "its MiniDebugInfo is past the limit of 64 MB; give --debug-dir a "
                               "folder with its debug file";
}

static void read_tables(struct module *module)
{
    cfi_load(&module->cfi, &module->file, &module->debug);

    AUTO_ELF_END Elf *elf = elf_file_begin(&module->file);
    AUTO_ELF_END Elf *debug = elf_file_begin(&module->debug);
    symbol_table_read(&module->symbols, elf);
    symbol_table_read(&module->symbols, debug);
    if (!go_table_load(&module->go, &module->symbols, elf))
        module->load_warning = "its Go table is past the limit of 192 MB";
    plt_find_sections(&module->stubs, elf);
    plt_add_symbols(&module->symbols, elf, module->file.architecture);
    symbol_table_finish(&module->symbols);
    if (module->file.is_past_limit || module->debug.is_past_limit)
        module->load_warning = "its symbol tables and CFI are past the limit of 512 MB, unpacked";
    else if (module->symbols.is_full)
        module->load_warning = "its functions are past the limits on their number and names";
}

/* A worker fills a module of its own, because it may go on after its caller has given up. */
struct module_loading {
    struct module *copy;
    int root;
    bool keeps_debug_file, was_rewritten;
};

static void load_copy(void *argument)
{
    struct module_loading *loading = argument;
    struct module *copy = loading->copy;
    open_debug_file(copy, loading->root);
    read_tables(copy);
    loading->was_rewritten = !copy->archive && module_has_changed(copy);
    if (!loading->keeps_debug_file)
        elf_file_close(&copy->debug);
    descriptor_close(&copy->file.descriptor);
    descriptor_close(&loading->root);
}

static void clear_loading(void *argument)
{
    struct module_loading *loading = argument;
    module_free(loading->copy);
    descriptor_close(&loading->root);
}

static void start_loading(struct module *module)
{
    struct module *copy = module_new(module->pid, &module->origin);
    copy->archive = module->archive;
    copy->naming = module->naming;
    copy->file = module->file;
    copy->file.descriptor = fcntl(module->file.descriptor, F_DUPFD_CLOEXEC, 0);
    memset(&copy->file.segments, 0, sizeof(copy->file.segments));
    const char *symfs = module->archive ? module->archive->symfs : NULL;
    module->loading = bounded_call_new(sizeof(*module->loading), load_copy, clear_loading);
    *module->loading =
        (struct module_loading){copy,
                                symfs ? open(symfs, O_PATH | O_CLOEXEC)
                                      : process_roots_directory(module->roots, module->pid),
                                module->naming && module->naming->inlines};
    bounded_call_run(module->loading, resource_of_file(module->file.descriptor));
}

#define SWAP(a, b)                                                                                 \
    ({                                                                                             \
        __auto_type swapped_ = (a);                                                                \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    })

static void take_tables(struct module *module, struct module *from)
{
    SWAP(module->debug, from->debug);
    SWAP(module->symbols, from->symbols);
    SWAP(module->cfi, from->cfi);
    SWAP(module->go, from->go);
    SWAP(module->stubs, from->stubs);
    module->load_warning = from->load_warning;
    module->is_loaded = true;
}

bool module_load(struct module *module)
{
    if (module->is_loaded)
        return true;
    if (!module->loading && !module->archive && module_has_changed(module) &&
        !module_open(module, module->pid, &module->origin) && !module->temporary_error) {
        module->load_warning = "the file was written to before latmap had read it";
        return module->is_loaded = true;
    }
    if (!module->loading)
        start_loading(module);
    enum call_state state = bounded_call_state(module->loading);
    if (state != CALL_DONE)
        module->temporary_error = STALLED;
    else if (module->loading->was_rewritten)
        module->temporary_error = "it was written to while latmap read it";
    else
        take_tables(module, module->loading->copy);
    if (state != CALL_PENDING)
        bounded_call_release(&module->loading);
    return module->is_loaded;
}

/* Takes `name`. */
static frame_id add_frame(const struct module *module, struct catalog *catalog, uint64_t offset,
                          char *name)
{
    char build_id[BUILD_ID_TEXT_SIZE];
    struct build_id id = mapping_build_id(&module->origin);
    build_id_format(&id, build_id);
    struct frame frame = {.offset = offset, .kind = FRAME_USER};
    frame.name = catalog_add_string(catalog, name);
    frame.module = catalog_add_string(catalog, module->path);
    frame.build_id = catalog_add_string(catalog, build_id);
    free(name);
    return catalog_add_frame(catalog, &frame);
}

static const char *short_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');
    return slash ? slash + 1 : "vdso";
}

frame_id module_anonymous_frame(const struct module *module, struct catalog *catalog,
                                uint64_t offset)
{
    /* The file was written after this sample, so its build id would give wrong names. */
    if (module->is_too_new) {
        AUTO_FREE char *name = string_format("[%s]", short_name(module));
        return catalog_add_frame(
            catalog, &(struct frame){.kind = FRAME_USER,
                                     .name = catalog_add_string(catalog, name),
                                     .module = catalog_add_string(catalog, module->path)});
    }
    /* The offset lets --debug-dir name it later, which takes a build id. */
    return add_frame(module, catalog, module->origin.build_id_size ? offset : 0,
                     string_format("[%s]", short_name(module)));
}

frame_id module_offset_frame(const struct module *module, struct catalog *catalog,
                             uint64_t file_offset)
{
    return add_frame(module, catalog, file_offset | OFFSET_IN_FILE,
                     string_format("[%s+0x%" PRIx64 "]", short_name(module), file_offset));
}

static frame_id make_frame(const struct module *module, struct catalog *catalog, uint64_t address)
{
    const struct address_range *function = cfi_function(&module->cfi, address);
    const struct symbol *symbol = symbol_table_find(&module->symbols, address);
    if (symbol && symbol->is_unsized &&
        !cfi_is_one_stretch(&module->cfi, symbol->range.start, address))
        symbol = NULL;
    if (!symbol && function) {
        symbol = symbol_table_find(&module->symbols, function->start);
        if (symbol && (!symbol->is_unsized || symbol->range.start != function->start))
            symbol = NULL;
    }
    if (symbol)
        return add_frame(module, catalog, symbol->range.start,
                         demangle(symbol_name(&module->symbols, symbol)));
    if (!function)
        return module_anonymous_frame(module, catalog, address);
    return add_frame(module, catalog, function->start,
                     string_format("[%s+0x%" PRIx64 "]", short_name(module), function->start));
}

frame_id module_frame(struct module *module, struct catalog *catalog, uint64_t address)
{
    if (!module_load(module))
        return module_anonymous_frame(module, catalog, address);
    bool added;
    struct cached_frame *cached = table_insert(&module->frames, &address, &added);
    if (added)
        cached->frame = make_frame(module, catalog, address);
    return cached->frame;
}
