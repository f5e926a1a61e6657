#include "latmap/symbol/module.h"

#include <fcntl.h>
#include <inttypes.h>

#include "latmap/base/file.h"
#include "latmap/symbol/debug_file.h"
#include "latmap/symbol/demangle.h"
#include "latmap/symbol/mapped_file.h"
#include "latmap/symbol/mini_debug.h"

#define MAX_CACHED_ADDRESSES 50000
#define MAX_ENTRY_CODE_SIZE 96
#define CODE_CONTEXT 16

struct cached_rule {
    uint64_t address;
    struct unwind_rule *rule;
};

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
    module->frames = TABLE_OF(struct cached_frame, address);
    return module;
}

void module_forget_addresses(struct module *module)
{
    for (uint32_t i = 0; i < module->rules.count; i++)
        free(((struct cached_rule *)table_at(&module->rules, i))->rule);
    table_free(&module->rules);
    table_free(&module->frames);
    module->rules = TABLE_OF(struct cached_rule, address);
    module->frames = TABLE_OF(struct cached_frame, address);
}

void module_trim(struct module *module)
{
    if (module->rules.count > MAX_CACHED_ADDRESSES || module->frames.count > MAX_CACHED_ADDRESSES)
        module_forget_addresses(module);
}

void module_close(struct module *module)
{
    module_forget_addresses(module);
    ARRAY_FREE(&module->stubs);
    cfi_free(&module->cfi);
    go_table_free(&module->go);
    symbol_table_free(&module->symbols);
    elf_file_close(&module->debug);
    elf_file_close(&module->file);
    module->is_loaded = false;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    module_close(module);
    free((char *)module->origin.path);
    free(module->path);
    free(module);
}

bool module_was_rewritten(const struct module *module)
{
    const struct stat *then = &module->status;
    struct stat now;
    if (fstat(module->file.descriptor, &now) < 0 || now.st_size != then->st_size)
        return true;
    if (now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return false;
    /* It may only have been touched. */
    CLEANUP(elf_file_close) struct elf_file current = CLOSED_ELF_FILE;
    struct build_id first = mapping_build_id(&module->origin);
    return !elf_file_adopt(&current, fcntl(module->file.descriptor, F_DUPFD_CLOEXEC, 0)) ||
           !build_id_equal(&current.build_id, &first);
}

static bool open_in_debug_dirs(const struct module *module, struct elf_file *file)
{
    struct build_id id = mapping_build_id(&module->origin);
    return module->naming && module->naming->finder &&
           debug_finder_open(module->naming->finder, &id, file);
}

/* A debug file has no code to unwind by, so it only names the frames afterwards. */
static bool open_archived(struct module *module)
{
    if (archive_open(module->archive, &module->file, &module->origin) ||
        (open_in_debug_dirs(module, &module->file) && elf_file_has_section(&module->file, ".text")))
        return true;
    elf_file_close(&module->file);
    return false;
}

bool module_open(struct module *module, uint32_t pid, const struct mapping *mapping)
{
    if (module->archive ? open_archived(module)
                        : mapped_file_open(&module->file, module->roots, pid, mapping)) {
        module->root_serial = process_roots_serial(module->roots, pid);
        if (!module->status.st_size) {
            fstat(module->file.descriptor, &module->status);
            memcpy(module->origin.build_id, module->file.build_id.bytes, MAX_BUILD_ID_SIZE);
            module->origin.build_id_size = module->file.build_id.size;
        } else if (module_was_rewritten(module)) {
            module_close(module);
        }
    }
    module->is_missing = !module_is_open(module);
    return !module->is_missing;
}

static void open_debug_file(struct module *module)
{
    const struct archive *archive = module->archive;
    AUTO_CLOSE int root = archive && archive->symfs
                              ? open(archive->symfs, O_PATH | O_CLOEXEC)
                              : process_roots_directory(module->roots, module->pid);
    if (debug_file_open(&module->debug, &module->file, module->path, root) ||
        (archive && archive_open_debug(archive, &module->debug, &module->file.build_id)))
        return;
    /* A server should not be asked for what the file has itself. */
    bool wants_lines = module->naming && module->naming->inlines;
    if (!elf_file_has_section(&module->file, wants_lines ? ".debug_info" : ".symtab") &&
        open_in_debug_dirs(module, &module->debug))
        return;
    if (mini_debug_open(&module->debug, &module->file) == MINI_DEBUG_TOO_LARGE)
        module->shortfall = "its MiniDebugInfo is past the limit of 64 MB; give --debug-dir a "
                            "folder with its debug file";
}

static void load(struct module *module)
{
    if (module->is_loaded)
        return;
    module->is_loaded = true;
    if (module_was_rewritten(module)) {
        module->shortfall = "the file was written to before latmap had read it";
        return;
    }
    open_debug_file(module);
    cfi_load(&module->cfi, &module->file, &module->debug);

    AUTO_ELF_END Elf *elf = elf_file_begin(&module->file);
    AUTO_ELF_END Elf *debug = elf_file_begin(&module->debug);
    symbol_table_read(&module->symbols, elf);
    symbol_table_read(&module->symbols, debug);
    if (!go_table_load(&module->go, &module->symbols, elf))
        module->shortfall = "its Go table is past the limit of 192 MB";
    plt_find_sections(&module->stubs, elf);
    plt_add_symbols(&module->symbols, elf, module->file.architecture);
    symbol_table_finish(&module->symbols);
    if (module->file.is_past_limit || module->debug.is_past_limit)
        module->shortfall = "its symbol tables and CFI are past the limit of 512 MB, unpacked";
    else if (module->symbols.is_full)
        module->shortfall = "its functions are past the limits on their number and names";
}

bool module_is_stub(const struct module *module, uint64_t address)
{
    ARRAY_FOR_EACH (section, &module->stubs)
        if (range_holds(section, address))
            return true;
    return false;
}

/* The dynamic loader's entry point has no CFI to say that it is one. */
static bool is_entry_code(const struct module *module, uint64_t address)
{
    uint64_t entry = module->file.entry;
    return entry && address - entry < MAX_ENTRY_CODE_SIZE &&
           cfi_is_one_stretch(&module->cfi, entry, address);
}

/* On arm64 its CFI says so only from the second instruction on. */
static bool is_first_instruction(const struct module *module, const struct instruction_set *set,
                                 uint64_t address)
{
    if (!set->has_link_register || address != module->file.entry)
        return false;
    AUTO_FREE struct unwind_rule *next = cfi_compile(&module->cfi, set, address + sizeof(uint32_t));
    return next->kind == RULE_ENTRY;
}

/* The arm64 vDSO has no CFI, and its clocks keep no frame, so the frame pointer skips a caller. */
static bool is_frameless(const struct module *module, const struct instruction_set *set,
                         uint64_t address)
{
    if (!set->is_frameless)
        return false;
    uint8_t bytes[FRAMELESS_WINDOW];
    uint64_t half = sizeof(bytes) / 2;
    struct code around = {address < half ? 0 : (address - half) & ~UINT64_C(15), bytes};
    around.size = elf_file_read_code(&module->file, around.address, bytes, sizeof(bytes));
    return set->is_frameless(around, address);
}

static struct unwind_rule *make_rule(struct module *module, uint64_t address)
{
    const struct instruction_set *set = instruction_set_of(module->file.architecture);
    if (!set)
        return NEW(struct unwind_rule);
    struct unwind_rule *rule = go_unwind_rule(&module->go, set, address);
    if (rule)
        return rule;
    rule = cfi_compile(&module->cfi, set, address);

    uint8_t bytes[2 * CODE_CONTEXT];
    struct code around = {address - CODE_CONTEXT, bytes, 0};
    if (rule->kind == RULE_NONE || set->has_link_register)
        around.size = elf_file_read_code(&module->file, around.address, bytes, sizeof(bytes));
    bool is_after_clone = set->is_after_clone(around, address);

    if (set->is_sigreturn && set->is_sigreturn(around, address)) {
        rule->kind = RULE_SIGRETURN;
    } else if (rule->kind == RULE_NONE && (is_after_clone || module_is_stub(module, address) ||
                                           is_frameless(module, set, address))) {
        free(rule);
        rule = unwind_rule_frameless(set);
    } else if (rule->kind == RULE_NONE ? is_entry_code(module, address)
                                       : is_first_instruction(module, set, address)) {
        rule->kind = RULE_ENTRY;
    }
    if (rule->kind == RULE_CALL && rule->cfa.kind == LOCATION_REGISTER && !rule->cfa.offset &&
        set->is_entering_binder && set->is_entering_binder(around, address))
        rule->cfa.offset = 2 * sizeof(uint64_t);
    rule->is_after_clone = is_after_clone;
    return rule;
}

const struct unwind_rule *module_rule(struct module *module, uint64_t address)
{
    struct cached_rule *cached = table_insert(&module->rules, &address, NULL);
    if (!cached->rule) {
        load(module);
        cached->rule = make_rule(module, address);
    }
    return cached->rule;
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
    bool added;
    struct cached_frame *cached = table_insert(&module->frames, &address, &added);
    if (added) {
        load(module);
        cached->frame = make_frame(module, catalog, address);
    }
    return cached->frame;
}
