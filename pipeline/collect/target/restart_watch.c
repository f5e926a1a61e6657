#include "restart_watch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/file.h"
#include "collect/host/procfs.h"
#include "collect/host/program_file.h"
#include "symbol/elf/elf_file.h"

#define START_SLACK (20 * MILLISECOND) /* /proc rounds a start down to a tick */
#define MOST_READ_AT_ONCE 32
#define MOST_KNOWN 256
#define MOST_STORED 16
#define ANNOTATION_INTERVAL MINUTE
#define ANNOTATION_BURST 60

/* Hashes of a program's base name, and of its build id or else of its file's size and age. */
struct build {
    uint64_t name, id;
};

struct known_file {
    struct file_key {
        uint64_t device, inode, changed;
    } key;
    uint64_t id;
    char build_id[BUILD_ID_TEXT_SIZE];
};

struct known_program {
    uint64_t name, id; /* of the build that appeared last */
};

struct watched_process {
    uint32_t pid;
    bool is_read;
    uint64_t started, round;
    struct build build;
};

static void annotate(struct restart_watch *watch, struct annotation annotation)
{
    uint64_t due =
        greater(watch->allowance_at[annotation.kind], annotation.start) + ANNOTATION_INTERVAL;
    if (due > annotation.start + ANNOTATION_BURST * ANNOTATION_INTERVAL)
        return;
    watch->allowance_at[annotation.kind] = due;
    recording_annotate(watch->recording, annotation);
}

void restart_watch_begin(struct restart_watch *watch, struct recording *recording,
                         const struct target *target, bool is_new_boot)
{
    *watch = (struct restart_watch){recording, target, TABLE_OF(struct watched_process, pid),
                                    TABLE_OF(struct known_file, key),
                                    TABLE_OF(struct known_program, name)};
    char *rest;
    watch->main_pid =
        (uint32_t)strtoul(recording_fact(recording, FACT_MAIN_PROCESS) ?: "", &rest, 10);
    watch->main_started = strtoull(rest, NULL, 10);
    watch->main_seen_at = watch->main_pid ? recording->end : 0;
    watch->unwatched_since = recording->end;
    if (is_new_boot)
        watch->main_pid = 0;
    const char *builds = recording_fact(recording, FACT_BUILDS) ?: "";
    for (uint64_t name; (name = strtoull(builds, &rest, 16)); builds = rest)
        ((struct known_program *)table_insert(&watch->programs, &name, NULL))->id =
            strtoull(rest, &rest, 16);
}

void restart_watch_note_exec(struct restart_watch *watch, uint32_t pid)
{
    struct watched_process *process = table_find(&watch->processes, &pid);
    if (process)
        process->is_read = false;
}

static int reopen(int handle, const char *path, const void *context)
{
    (void)path, (void)context;
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", handle);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* NULL if the process is gone. */
static const struct known_file *file_of(struct restart_watch *watch, uint32_t pid)
{
    int handle = program_file_open_of(pid);
    if (handle < 0)
        return NULL;
    struct file_status status = cached_status(handle);
    if (watch->files.count == MOST_KNOWN)
        table_clear(&watch->files);
    bool is_new;
    struct known_file *file = table_insert(
        &watch->files, &(struct file_key){status.device, status.inode, status.modified}, &is_new);
    if (!is_new) {
        descriptor_close(&handle);
        return file;
    }
    struct elf_file elf = CLOSED_ELF_FILE;
    if (elf_file_adopt(&elf, bounded_open(resource_of_file(handle), reopen, handle, "", "", 0)) &&
        elf.build_id.size)
        build_id_format(&elf.build_id, file->build_id);
    elf_file_close(&elf);
    file->id = *file->build_id
                   ? XXH3_64bits(file->build_id, strlen(file->build_id))
                   : XXH3_64bits_withSeed(&status.size, sizeof(status.size), status.modified);
    return file;
}

static bool is_running(const struct restart_watch *watch, struct build build)
{
    for (uint32_t i = 0; i < watch->processes.count; i++) {
        const struct watched_process *other = table_at(&watch->processes, i);
        if (other->build.name == build.name && other->build.id == build.id)
            return true;
    }
    return false;
}

static void store_builds(const struct restart_watch *watch)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    for (uint32_t i = 0; i < lesser(watch->programs.count, MOST_STORED); i++) {
        const struct known_program *program = table_at(&watch->programs, i);
        buffer_printf(&text, "%" PRIx64 " %" PRIx64 " ", program->name, program->id);
    }
    recording_set_fact(watch->recording, FACT_BUILDS, "%s", buffer_text(&text));
}

/* The same for all builds of a program, even if a deploy turns a link from app-1.2 to app-1.3. */
static uint64_t name_of(const struct restart_watch *watch, uint32_t pid, const char *path)
{
    const struct target *target = watch->target;
    if (target->kind == TARGET_PROGRAM && program_file_is_run_by(&target->program, pid))
        path = target->program.path;
    const char *name = basename(path), *end = strstr(name, " (deleted)") ?: strchr(name, 0);
    for (const char *word = name; (word = strpbrk(word, "-_.")) && word < end; word++)
        if (strcspn(word + 1, "0123456789") < strcspn(word + 1, "-_. "))
            end = word;
    return XXH3_64bits(name, (size_t)(end - name));
}

/* The old build's workers may fork on beside the new one's, so only a first process counts. */
static void read_build(struct restart_watch *watch, struct watched_process *process, uint64_t since)
{
    const struct known_file *file = file_of(watch, process->pid);
    AUTO_FREE char *path = bounded_program_path(process->pid);
    process->is_read = true;
    if (!file || !*path)
        return;
    struct build build = {name_of(watch, process->pid, path), file->id};
    bool was_running = is_running(watch, build);
    process->build = build;
    struct known_program *program = table_find(&watch->programs, &build.name);
    if (was_running || (program ? program->id == build.id : watch->programs.count == MOST_KNOWN))
        return;
    struct annotation deploy = {greater(since, watch->unwatched_since), 0, ANNOTATION_DEPLOY};
    snprintf(deploy.build_id, sizeof(deploy.build_id), "%.40s", file->build_id);
    if (program && (since || watch->unwatched_since))
        annotate(watch, deploy);
    ((struct known_program *)table_insert(&watch->programs, &build.name, NULL))->id = build.id;
    store_builds(watch);
}

static void note_live(void *context, uint32_t pid, uint32_t tid)
{
    (void)tid;
    struct restart_watch *watch = context;
    ((struct watched_process *)table_insert(&watch->processes, &pid, NULL))->round = watch->round;
}

/* A process that began after the main one was last seen has taken its place. */
static void find_main(struct restart_watch *watch, uint64_t until, uint64_t boot_time, uint64_t now)
{
    const struct watched_process *oldest = NULL;
    for (uint32_t i = 0; i < watch->processes.count; i++) {
        const struct watched_process *process = table_at(&watch->processes, i);
        if (process->pid == watch->main_pid && process->started == watch->main_started) {
            watch->main_seen_at = until;
            return;
        }
        if (process->started && (!oldest || process->started < oldest->started))
            oldest = process;
    }
    uint64_t began = oldest ? excess(now, excess(boot_time, oldest->started)) : 0;
    if (!oldest || (watch->main_pid && began + START_SLACK < watch->main_seen_at))
        return;
    if (watch->main_seen_at)
        annotate(watch,
                 (struct annotation){greater(began, watch->main_seen_at), 0, ANNOTATION_RESTART});
    watch->main_pid = oldest->pid;
    watch->main_started = oldest->started;
    watch->main_seen_at = until;
    recording_set_fact(watch->recording, FACT_MAIN_PROCESS, "%u %" PRIu64, oldest->pid,
                       oldest->started);
}

void restart_watch_work(struct restart_watch *watch, const struct ledger *ledger, uint64_t until,
                        uint64_t now)
{
    uint64_t boot_time = clock_read(CLOCK_BOOTTIME);
    watch->round++;
    ledger_visit_threads(ledger, note_live, watch);
    for (uint32_t i = watch->processes.count; i--;) {
        struct watched_process process = *(struct watched_process *)table_at(&watch->processes, i);
        if (process.round != watch->round)
            table_remove(&watch->processes, &process.pid);
    }
    bool has_read_all = true;
    for (uint32_t i = 0, left = MOST_READ_AT_ONCE; i < watch->processes.count; i++) {
        struct watched_process *process = table_at(&watch->processes, i);
        bool is_new = !process->started;
        has_read_all &= process->is_read || left;
        if (process->is_read || !left)
            continue;
        left--;
        if (is_new)
            procfs_start_time((struct task){process->pid, process->pid}, &process->started);
        read_build(watch, process,
                   is_new ? excess(now, excess(boot_time, process->started)) : until);
    }
    if (has_read_all || watch->main_pid)
        find_main(watch, until, boot_time, now);
}

void restart_watch_free(struct restart_watch *watch)
{
    table_free(&watch->processes);
    table_free(&watch->files);
    table_free(&watch->programs);
}
