#include "service_watch.h"

#include <libgen.h>
#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define LOOK_INTERVAL (400 * MILLISECOND)
#define STARTING_TIME SECOND /* from a new cgroup to its first programs */

/* A search reads every cgroup of the machine, so it may take only this share of the time. */
#define SEARCH_SHARE 1000

/* A cgroup comes back where it was, some milliseconds before its first process runs. */
static void watch_place(const struct service_watch *watch)
{
    const struct target *target = watch->target;
    if (target->kind != TARGET_CGROUP)
        return;
    AUTO_FREE char *place =
        target->cgroup.directory ? string_copy(target->cgroup.directory)
        : target->unit
            ? string_copy("/sys/fs/cgroup/system.slice/unit")
            : string_format("%s/%s",
                            text_starts_with(target->cgroup_name, "/sys/") ? "" : "/sys/fs/cgroup",
                            target->cgroup_name);
    inotify_add_watch(watch->changes, dirname(place), IN_CREATE | IN_ONLYDIR);
}

struct service_watch service_watch_begin(struct target *target)
{
    struct service_watch watch = {target_is_service(target) ? target : NULL, -1};
    if (target->kind == TARGET_CGROUP) {
        watch.changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        watch_place(&watch);
    }
    return watch;
}

static bool take_changes(int changes)
{
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];
    bool has_any = false;
    while (changes >= 0 && read(changes, events, sizeof(events)) > 0)
        has_any = true;
    return has_any;
}

bool service_watch_check(struct service_watch *watch, uint64_t now)
{
    bool has_news = take_changes(watch->changes);
    if (!watch->target || (!has_news && now < watch->next_look))
        return false;
    watch->next_look = now + LOOK_INTERVAL;
    bool searches = now >= watch->next_search || (has_news && !watch->target->cgroup.directory);
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool has_moved = target_follow(watch->target, searches);
    if (searches)
        watch->next_search = now + SEARCH_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
    if (has_moved) {
        watch->moved_at = now;
        watch_place(watch);
    }
    return has_moved;
}

bool service_watch_note_exec(struct service_watch *watch, const struct event *exec)
{
    if (watch->target->kind == TARGET_CGROUP)
        return watch->moved_at && exec->time < watch->moved_at + STARTING_TIME;
    struct watched_exec *watched = &watch->execs[exec->pid % WATCHED_EXECS];
    watched->pid = exec->pid;
    snprintf(watched->name, sizeof(watched->name), "%s", exec->comm.name);
    /* The kernel names a process after the path that was run, whatever that leads to. */
    const char *given = strrchr(watch->target->program.path, '/');
    if (!given || strncmp(watched->name, given + 1, sizeof(watched->name) - 1) != 0)
        return false;
    watch->next_look = 0;
    return true;
}

bool service_watch_note_map(struct service_watch *watch, const struct event *map,
                            struct event *exec)
{
    struct watched_exec *watched = &watch->execs[map->pid % WATCHED_EXECS];
    if (!map->pid || watched->pid != map->pid)
        return false;
    watched->pid = 0;
    *exec = (struct event){EVENT_COMM,        map->pid,          map->pid,
                           .time = map->time, .is_target = true, .comm = {watched->name, true}};
    return program_file_is_mapped(&watch->target->program, map->pid, &map->map);
}

void service_watch_free(struct service_watch *watch)
{
    if (watch->target)
        descriptor_close(&watch->changes);
}
