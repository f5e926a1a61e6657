#include "latmap/symbol/mapped_file.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "latmap/base/file.h"
#include "latmap/base/text.h"

#define DELETED " (deleted)"

static bool is_vdso(const struct mapping *mapping)
{
    return !strcmp(mapping->path, "[vdso]");
}

bool mapping_has_file(const struct mapping *mapping)
{
    static const char *const anonymous[] = {"//", "/dev/zero", "/anon_hugepage", "/SYSV"};
    if (!mapping->path)
        return false;
    for (size_t i = 0; i < COUNT_OF(anonymous); i++)
        if (text_starts_with(mapping->path, anonymous[i]))
            return false;
    /* A 32-bit process has a vDSO that is not ours. */
    return mapping->path[0] == '/' || (is_vdso(mapping) && mapping->start > UINT32_MAX);
}

char *mapping_plain_path(const struct mapping *mapping)
{
    char *path = string_copy(mapping->path);
    if (text_ends_with(path, DELETED))
        path[strlen(path) - strlen(DELETED)] = '\0';
    return path;
}

struct build_id mapping_build_id(const struct mapping *mapping)
{
    struct build_id id = {0};
    if (mapping->build_id_size <= MAX_BUILD_ID_SIZE)
        id.size = mapping->build_id_size;
    memcpy(id.bytes, mapping->build_id, id.size);
    return id;
}

/* In a file of its own, so that it is read like any other module. */
static int copy_own_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return -1;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    int descriptor = memfd_create("vdso", MFD_CLOEXEC);
    if (descriptor >= 0 && !write_fully(descriptor, header, size))
        descriptor_close(&descriptor);
    return descriptor;
}

/* Maps the file, untouched, to see whether the kernel describes it as it did `mapping`. */
static bool maps_alike(int descriptor, const struct mapping *mapping)
{
    void *probe = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (probe == MAP_FAILED)
        return false;
    CLEANUP(buffer_free) struct buffer maps = {0};
    file_read(&maps, "/proc/self/maps");
    munmap(probe, 1);

    AUTO_FREE char *start = string_format("\n%08" PRIxPTR "-", (uintptr_t)probe);
    AUTO_FREE char *identity = string_format(" %02x:%02x %" PRIu64 " ", mapping->device_major,
                                             mapping->device_minor, mapping->inode);
    const char *line = strstr(buffer_text(&maps), start);
    const char *found = line ? strstr(line, identity) : NULL;
    return found && found < strchrnul(line + 1, '\n');
}

static bool is_same_inode(int descriptor, const struct mapping *mapping)
{
    struct stat status;
    return !fstat(descriptor, &status) && status.st_ino == mapping->inode &&
           status.st_dev == makedev(mapping->device_major, mapping->device_minor);
}

static bool has_inode_of(int descriptor, const struct mapping *mapping)
{
    if (is_same_inode(descriptor, mapping))
        return true;
    struct stat status;
    struct statfs system;
    if (fstat(descriptor, &status) < 0 || fstatfs(descriptor, &system) < 0)
        return false;
    bool same_number = status.st_ino == mapping->inode;
    /* A mapping may name the layer under an overlay, and btrfs has a device for each subvolume. */
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return same_number || maps_alike(descriptor, mapping);
    return same_number && maps_alike(descriptor, mapping);
}

bool mapped_file_adopt(struct elf_file *file, int descriptor, const struct mapping *mapping)
{
    if (!elf_file_adopt(file, descriptor))
        return false;
    struct build_id wanted = mapping_build_id(mapping);
    if (wanted.size ? build_id_equal(&wanted, &file->build_id)
                    : !mapping->inode || has_inode_of(descriptor, mapping))
        return true;
    elf_file_close(file);
    return false;
}

/* Outside a process's own root, an inode number that merely agrees is not enough. */
static bool try_elsewhere(struct elf_file *file, int descriptor, const struct mapping *mapping)
{
    if (!mapped_file_adopt(file, descriptor, mapping))
        return false;
    if (mapping->build_id_size || is_same_inode(descriptor, mapping) ||
        maps_alike(descriptor, mapping))
        return true;
    elf_file_close(file);
    return false;
}

static bool try_by_path(struct elf_file *file, struct process_roots *roots, uint32_t pid,
                        const struct mapping *mapping)
{
    AUTO_FREE char *path = mapping_plain_path(mapping);
    if (mapped_file_adopt(file, process_roots_open(roots, pid, path), mapping))
        return true;
    /* It may have changed its root since the last look. */
    process_roots_look(roots, pid);
    AUTO_CLOSE int root = roots ? process_roots_directory(roots, pid) : process_root_open(pid);
    if (mapped_file_adopt(file, open_beneath(root, path), mapping) ||
        mapped_file_adopt(file, open_beneath(root, path_inside(root, path)), mapping))
        return true;
    if (root < 0 && mapped_file_adopt(file, open_regular_file(path), mapping))
        return true;
    /* It may have mapped the file before it left our root, or have entered another's unseen. */
    if (try_elsewhere(file, open_regular_file(path), mapping))
        return true;
    for (size_t i = 0; process_roots_at(roots, i) >= 0; i++)
        if (try_elsewhere(file, open_beneath(process_roots_at(roots, i), path), mapping))
            return true;
    return false;
}

__attribute__((format(printf, 3, 4))) static bool
try_link(struct elf_file *file, const struct mapping *mapping, const char *format, ...)
{
    AUTO_FREE char *path = FORMAT_ARGUMENTS(format);
    return mapped_file_adopt(file, open_regular_file(path), mapping);
}

bool mapped_file_open(struct elf_file *file, struct process_roots *roots, uint32_t pid,
                      const struct mapping *mapping)
{
    if (is_vdso(mapping))
        return mapped_file_adopt(file, copy_own_vdso(), mapping);
    *file = CLOSED_ELF_FILE;
    bool can_verify = mapping->inode || mapping->build_id_size;
    if (can_verify && try_link(file, mapping, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
                               mapping->start, mapping->end))
        return true;
    /* The inode of a deleted file may be given to its successor; a build id is not. */
    if ((mapping->build_id_size || !text_ends_with(mapping->path, DELETED)) &&
        try_by_path(file, roots, pid, mapping))
        return true;
    return can_verify && try_link(file, mapping, "/proc/%u/exe", pid);
}
