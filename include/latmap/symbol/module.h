/*
 * One executable file, shared by all processes that map it. Its symbols and CFI are loaded at first
 * use. Addresses here are those of the ELF file.
 */
#pragma once

#include <sys/stat.h>

#include "latmap/store/catalog.h"
#include "latmap/symbol/archive.h"
#include "latmap/symbol/cfi.h"
#include "latmap/symbol/go_table.h"
#include "latmap/symbol/naming.h"
#include "latmap/symbol/plt.h"
#include "latmap/symbol/process_root.h"

struct module {
    char *path;
    struct mapping origin; /* with `pid`, the way to open the file again */
    uint32_t pid;
    struct process_roots *roots;
    uint64_t root_serial;          /* of the container whose files it holds open, or 0 */
    const struct archive *archive; /* the other way, if the process is of the past */
    const struct naming *naming;   /* or NULL */
    uint32_t users;                /* the regions that refer to it */
    uint64_t last_used;            /* by the clock of its cache */
    uint64_t keys[2];              /* by which that cache finds it */
    bool is_missing;               /* the file could not be opened when it was last needed */

    struct elf_file file;
    struct stat status; /* when the file was first opened */

    bool is_loaded;
    const char *shortfall; /* why not all was loaded, until a warning has said so; or NULL */
    struct elf_file debug;
    struct symbol_table symbols;
    struct cfi cfi;
    struct go_table go;
    plt_sections stubs;
    struct table rules, frames; /* by address */
};

/* The module starts closed. */
struct module *module_new(uint32_t pid, const struct mapping *mapping);
void module_free(struct module *module);

/* Fails if the file cannot be found, or is not what it was when it was first opened. */
bool module_open(struct module *module, uint32_t pid, const struct mapping *mapping);

/* Gives back its descriptors and nearly all of its memory. */
void module_close(struct module *module);

static inline bool module_is_open(const struct module *module)
{
    return module->file.descriptor >= 0;
}

/* Whether the open file has been written to, which leaves its inode the same. */
bool module_was_rewritten(const struct module *module);

/* Never NULL. The rule holds until the module is closed or trimmed. */
const struct unwind_rule *module_rule(struct module *module, uint64_t address);

/* Forgets its rules and frames; the second only if they have grown too many. */
void module_forget_addresses(struct module *module);
void module_trim(struct module *module);

frame_id module_frame(struct module *module, struct catalog *catalog, uint64_t address);

/* [MODULE], for code in no function that is known. `offset` is as in struct frame. */
frame_id module_anonymous_frame(const struct module *module, struct catalog *catalog,
                                uint64_t offset);

/* [MODULE+0xOFFSET], for a module whose file cannot be had. */
frame_id module_offset_frame(const struct module *module, struct catalog *catalog,
                             uint64_t file_offset);

/* For a module that has given a rule. */
bool module_is_stub(const struct module *module, uint64_t address);
