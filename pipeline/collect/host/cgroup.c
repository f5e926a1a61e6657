#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "perf_open.h"

typedef ARRAY(char *) path_list;

static void path_list_free(path_list *paths)
{
    ARRAY_FOR_EACH (path, paths)
        free(*path);
    ARRAY_FREE(paths);
}

struct hierarchy {
    char *root;
    uint32_t number;
    /* Of several that have a name, the lowest is taken. */
    enum {
        RANK_PERF_EVENT,
        RANK_VERSION_2,
        RANK_SYSTEMD,
        RANK_OTHER
    } rank;
};

typedef ARRAY(struct hierarchy) hierarchy_list;

static void hierarchy_list_free(hierarchy_list *hierarchies)
{
    ARRAY_FOR_EACH (hierarchy, hierarchies)
        free(hierarchy->root);
    ARRAY_FREE(hierarchies);
}

/* Of a version 1 hierarchy. Each line is "NUMBER:CONTROLLER,...:PATH". */
static uint32_t number_of(const struct mntent *mount)
{
    CLEANUP(buffer_free) struct buffer own = {0};
    char *rest = file_read(&own, "/proc/self/cgroup") ? buffer_text(&own) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *number = strsep(&line, ":"), *controller = strsep(&line, ",:");
        if (controller && *controller && hasmntopt(mount, controller))
            return (uint32_t)strtoul(number, NULL, 10);
    }
    return UINT32_MAX;
}

static int compare_ranks(const void *a, const void *b)
{
    const struct hierarchy *left = a, *right = b;
    return COMPARE(left->rank, right->rank) ?: strcmp(left->root, right->root);
}

static struct error *list_hierarchies(hierarchy_list *hierarchies)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if (!strcmp(mount->mnt_type, "cgroup2"))
            ARRAY_PUSH(hierarchies, {string_copy(mount->mnt_dir), 0, RANK_VERSION_2});
        else if (!strcmp(mount->mnt_type, "cgroup"))
            ARRAY_PUSH(hierarchies, {string_copy(mount->mnt_dir), number_of(mount),
                                     hasmntopt(mount, "perf_event")     ? RANK_PERF_EVENT
                                     : hasmntopt(mount, "name=systemd") ? RANK_SYSTEMD
                                                                        : RANK_OTHER});
    }
    if (mounts)
        endmntent(mounts);
    ARRAY_SORT(hierarchies, compare_ranks);
    return hierarchies->count ? NULL
                              : error_new(ERROR_FAILED, "no cgroup hierarchy is mounted; run: sudo "
                                                        "mount -t cgroup2 none /sys/fs/cgroup");
}

static bool is_cgroup(const char *directory)
{
    AUTO_FREE char *members = string_format("%s/cgroup.procs", directory);
    return !access(members, F_OK);
}

static bool is_in(const struct hierarchy *hierarchy, const char *directory)
{
    struct stat root, inner;
    return !stat(hierarchy->root, &root) && !stat(directory, &inner) && root.st_dev == inner.st_dev;
}

uint64_t cgroup_id_of(const char *directory)
{
    struct stat status;
    return directory && !stat(directory, &status) ? status.st_ino : 0;
}

static struct error *absent(struct error *error)
{
    error->number = ENOENT;
    return error;
}

/*
 * Perf events follow only the hierarchy that has their controller, and in version 2 only once some
 * controller has been enabled.
 */
static struct error *choose(const struct hierarchy *hierarchy, const char *directory,
                            struct target_cgroup *cgroup)
{
    AUTO_CLOSE int descriptor = open(directory, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "cannot open %s", directory);
    AUTO_CLOSE int event =
        perf_open(perf_dummy_attr(), descriptor, sched_getcpu(), PERF_FLAG_PID_CGROUP);
    *cgroup = (struct target_cgroup){string_copy(directory), cgroup_id_of(directory),
                                     hierarchy->number, event >= 0};
    return NULL;
}

static const char *place_of(const hierarchy_list *hierarchies)
{
    return hierarchies->count == 1 ? hierarchies->items[0].root : "any mounted hierarchy";
}

struct error *cgroup_locate(const char *path, struct target_cgroup *cgroup)
{
    CLEANUP(hierarchy_list_free) hierarchy_list hierarchies = {0};
    TRY(list_hierarchies(&hierarchies));
    AUTO_FREE char *as_given = realpath(path, NULL);
    ARRAY_FOR_EACH (hierarchy, &hierarchies)
        if (as_given && is_cgroup(as_given) && is_in(hierarchy, as_given))
            return choose(hierarchy, as_given, cgroup);
    ARRAY_FOR_EACH (hierarchy, &hierarchies) {
        AUTO_FREE char *below_root = string_format("%s/%s", hierarchy->root, path + (*path == '/'));
        if (is_cgroup(below_root) && is_in(hierarchy, below_root))
            return choose(hierarchy, below_root, cgroup);
    }
    return absent(error_new(
        ERROR_FAILED, "there is no cgroup %s under %s; /proc/PID/cgroup names a process's own",
        path, place_of(&hierarchies)));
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

struct error *cgroup_locate_unit(const char *unit, struct target_cgroup *cgroup)
{
    CLEANUP(hierarchy_list_free) hierarchy_list hierarchies = {0};
    TRY(list_hierarchies(&hierarchies));
    bool has_type = text_ends_with(unit, ".service") || text_ends_with(unit, ".scope") ||
                    text_ends_with(unit, ".slice");
    AUTO_FREE char *ending = string_format("/%s%s", unit, has_type ? "" : ".service");
    ARRAY_FOR_EACH (hierarchy, &hierarchies) {
        CLEANUP(path_list_free) path_list tree = {0};
        list_tree(hierarchy->root, &tree);
        ARRAY_FOR_EACH (path, &tree)
            if (text_ends_with(*path, ending))
                return choose(hierarchy, *path, cgroup);
    }
    return absent(error_new(
        ERROR_FAILED, "%s has no cgroup under %s, so it is not running; see: systemctl status %s",
        ending + 1, place_of(&hierarchies), unit));
}

bool cgroup_expects_events(void)
{
    CLEANUP(hierarchy_list_free) hierarchy_list hierarchies = {0};
    error_free(list_hierarchies(&hierarchies));
    if (hierarchies.count != 1)
        return false;
    CLEANUP(path_list_free) path_list tree = {0};
    list_tree(hierarchies.items[0].root, &tree);
    /* The root has events even where no other has. */
    struct target_cgroup other = {0};
    if (tree.count > 1)
        error_free(choose(hierarchies.items, tree.items[1], &other));
    free(other.directory);
    return other.has_events;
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
