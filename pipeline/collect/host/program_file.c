#include "program_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define DELETED " (deleted)"

static int open_path(int directory, const char *path, const void *context)
{
    (void)directory, (void)context;
    return open(path, O_PATH | O_CLOEXEC);
}

int program_file_open(const char *path)
{
    return bounded_open((struct resource){RESOURCE_FILE}, open_path, -1, path, "", 0);
}

int program_file_open_of(uint32_t pid)
{
    AUTO_FREE char *link = string_format("/proc/%u/exe", pid);
    return bounded_open((struct resource){RESOURCE_EXEC_LOCK, pid}, open_path, -1, link, "", 0);
}

bool program_file_refresh(struct program_file *file)
{
    AUTO_CLOSE int descriptor = program_file_open(file->path);
    /* The next file to be made may get the number of one that is deleted. */
    if (descriptor < 0 && errno == ENOENT && file->status.inode) {
        file->status.inode = 0;
        return true;
    }
    struct file_status now = cached_status(descriptor);
    if (descriptor < 0 || (now.device == file->status.device && now.inode == file->status.inode))
        return false;
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", descriptor);
    char target[PATH_MAX] = "";
    free(file->real_path);
    file->real_path =
        string_copy(readlink(link, target, sizeof(target) - 1) > 0 ? target : file->path);
    /* It may have been replaced again since it was opened. */
    if (text_ends_with(file->real_path, DELETED))
        file->real_path[strlen(file->real_path) - strlen(DELETED)] = '\0';
    file->status = now;
    return true;
}

static char *absolute_path_of(const char *name)
{
    AUTO_FREE char *folders = string_copy(strchr(name, '/') ? "" : getenv("PATH") ?: "");
    for (char *rest = folders; rest;) {
        AUTO_FREE char *path = string_format("%s/%s", strsep(&rest, ":"), name);
        if (*folders == '/' && !access(path, X_OK))
            return TAKE(path);
    }
    AUTO_FREE char *here = *name == '/' ? NULL : getcwd(NULL, 0);
    return here ? string_format("%s/%s", here, name + (text_starts_with(name, "./") ? 2 : 0))
                : string_copy(name);
}

struct error *program_file_find(struct program_file *file, const char *name)
{
    file->path = absolute_path_of(name);
    struct stat status;
    if (stat(file->path, &status) || !program_file_refresh(file))
        return error_new(
            ERROR_FAILED,
            "--program cannot find %s: %s; 'readlink /proc/PID/exe' names a process's own", name,
            strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_FAILED, "--program takes an executable file, and %s is none", name);
    AUTO_CLOSE int content = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char start[2];
    if (read_fully(content, start, sizeof(start)) == sizeof(start) &&
        !memcmp(start, "#!", sizeof(start)))
        return error_new(ERROR_FAILED,
                         "%s is a script, so its processes run an interpreter; give that to "
                         "--program, or use --service",
                         name);
    return NULL;
}

bool program_file_is_run_by(const struct program_file *file, uint32_t pid)
{
    AUTO_CLOSE int descriptor = program_file_open_of(pid);
    struct file_status own = cached_status(descriptor);
    if (descriptor < 0 || own.device != file->status.device)
        return false;
    if (own.inode == file->status.inode)
        return true;
    AUTO_FREE char *path = bounded_program_path(pid);
    return text_starts_with(path, file->real_path) &&
           !strcmp(path + strlen(file->real_path), DELETED);
}

bool program_file_is_mapped(const struct program_file *file, uint32_t pid,
                            const struct mapping *mapping)
{
    bool has_inode = mapping->inode && mapping->inode == file->status.inode;
    bool has_path = !strcmp(mapping->path, file->real_path);
    /* By its path, it may be the file that was there a moment ago. */
    if (makedev(mapping->device_major, mapping->device_minor) == file->status.device)
        return has_inode || has_path;
    /* On btrfs and overlayfs, stat gives other numbers; in a container, the path is another's. */
    return has_path && (has_inode || program_file_is_run_by(file, pid));
}

void program_file_free(struct program_file *file)
{
    free(file->path);
    free(file->real_path);
}
