#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <unistd.h>

#include "latmap/base/file.h"
#include "latmap/base/text.h"
#include "perf_open.h"

typedef ARRAY(char *) path_list;

static void path_list_free(path_list *paths)
{
    ARRAY_FOR_EACH (path, paths)
        free(*path);
    ARRAY_FREE(paths);
}

/* The perf_event controller is in version 2 unless a version 1 hierarchy has claimed it. */
static struct error *find_hierarchy(char **root)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        bool claims_it = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (claims_it || (!*root && !strcmp(mount->mnt_type, "cgroup2"))) {
            free(*root);
            *root = string_copy(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return *root
               ? NULL
               : error_new(ERROR_FAILED, "no cgroup hierarchy with the perf_event controller is "
                                         "mounted; run: sudo mount -t cgroup2 none /sys/fs/cgroup");
}

static bool is_cgroup(const char *directory)
{
    AUTO_FREE char *members = string_format("%s/cgroup.procs", directory);
    return !access(members, F_OK);
}

/* The kernel hands perf_event down a version 2 tree only once some controller has been enabled. */
static struct error *check_controller(const char *root, const char *directory)
{
    AUTO_CLOSE int cgroup = open(directory, O_RDONLY | O_CLOEXEC);
    if (cgroup < 0)
        return error_system(errno, "cannot open %s", directory);
    AUTO_CLOSE int event =
        perf_open(perf_dummy_attr(), cgroup, sched_getcpu(), PERF_FLAG_PID_CGROUP);
    /* A failure for another reason is a feature's to explain. */
    if (event >= 0 || errno != ENOENT)
        return NULL;
    return error_new(ERROR_FAILED,
                     "perf events do not reach %s until its hierarchy has a controller; run: echo "
                     "+pids | sudo tee %s/cgroup.subtree_control",
                     directory, root);
}

struct error *cgroup_locate(const char *path, char **directory)
{
    AUTO_FREE char *root = NULL;
    TRY(find_hierarchy(&root));
    AUTO_FREE char *as_given = realpath(path, NULL);
    AUTO_FREE char *below_root = string_format("%s/%s", root, path + (*path == '/'));
    if (as_given && is_cgroup(as_given)) {
        if (!text_starts_with(as_given, root) || !strchr("/", as_given[strlen(root)]))
            return error_new(ERROR_FAILED,
                             "%s is in a hierarchy that perf events do not follow; give a cgroup "
                             "under %s, or its processes with -p",
                             path, root);
        *directory = TAKE(as_given);
    } else if (is_cgroup(below_root)) {
        *directory = TAKE(below_root);
    } else {
        return error_new(ERROR_FAILED,
                         "there is no cgroup %s under %s; /proc/PID/cgroup names a process's own",
                         path, root);
    }
    return check_controller(root, *directory);
}

/* Shallow ones first. */
static void list_tree(const char *root, path_list *directories)
{
    ARRAY_PUSH(directories, string_copy(root));
    for (size_t i = 0; i < directories->count; i++) {
        AUTO_CLOSEDIR DIR *listing = opendir(directories->items[i]);
        for (const struct dirent *entry; listing && (entry = readdir(listing));)
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0)
                ARRAY_PUSH(directories,
                           string_format("%s/%s", directories->items[i], entry->d_name));
    }
}

struct error *cgroup_locate_unit(const char *unit, char **directory)
{
    AUTO_FREE char *root = NULL;
    TRY(find_hierarchy(&root));
    bool has_type = text_ends_with(unit, ".service") || text_ends_with(unit, ".scope") ||
                    text_ends_with(unit, ".slice");
    AUTO_FREE char *ending = string_format("/%s%s", unit, has_type ? "" : ".service");
    CLEANUP(path_list_free) path_list tree = {0};
    list_tree(root, &tree);
    ARRAY_FOR_EACH (path, &tree) {
        if (text_ends_with(*path, ending)) {
            *directory = TAKE(*path);
            return check_controller(root, *directory);
        }
    }
    return error_new(ERROR_FAILED,
                     "%s has no cgroup under %s, so it is not running; see: systemctl status %s",
                     ending + 1, root, unit);
}

void cgroup_list_processes(const char *directory, number_list *pids)
{
    CLEANUP(path_list_free) path_list tree = {0};
    CLEANUP(buffer_free) struct buffer members = {0};
    list_tree(directory, &tree);
    ARRAY_FOR_EACH (path, &tree) {
        if (!file_read(&members, "%s/cgroup.procs", *path))
            continue;
        char *rest = buffer_text(&members);
        uint64_t pid;
        for (const char *line; (line = strsep(&rest, "\n"));)
            if (text_to_number(line, &pid) && pid)
                ARRAY_PUSH(pids, (uint32_t)pid);
    }
}
