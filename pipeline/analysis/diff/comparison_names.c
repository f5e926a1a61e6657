#include "comparison_names.h"

#include "base/text.h"
#include "decode/title.h"
#include "query/signature.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

static const char *own_name(const struct profile *profile, const struct profile_thread *thread,
                            enum grouping grouping)
{
    if (grouping == BY_PROCESS && thread->title)
        return title_without_directory(profile_text(profile, thread->title));
    return thread->comm ? profile_text(profile, thread->comm) : "[unnamed]";
}

struct family {
    string_id pattern, first;
    bool has_several;
};

/* "worker-1" and "worker-7" become "worker-N", but a lone "python3" stays. */
static void merge_numbered(const struct run *runs, struct catalog *into, string_id **names)
{
    CLEANUP(table_free) struct table families = TABLE_OF(struct family, pattern);
    for (int pass = 0; pass < 2; pass++) {
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            for (thread_id id = 0; id < runs[side].profile->threads.count; id++) {
                string_id name = names[side][id];
                string_id pattern = name_without_numbers(into, catalog_string(into, name));
                struct family *family = table_insert(&families, &pattern, NULL);
                family->first = family->first ?: name;
                family->has_several |= family->first != name;
                if (pass && family->has_several)
                    names[side][id] = pattern;
            }
        }
    }
}

/* The name of the only main threads that the other side lacks, or 0. */
static string_id lone_program(const struct run *runs, const struct catalog *catalog,
                              string_id **names, enum side side)
{
    AUTO_FREE bool *is_shared = allocate(catalog->strings.count, sizeof(*is_shared));
    for (thread_id id = 0; id < runs[!side].profile->threads.count; id++)
        is_shared[names[!side][id]] = true;
    string_id lone = 0;
    for (thread_id id = 0; id < runs[side].profile->threads.count; id++) {
        const struct profile_thread *thread = &runs[side].profile->threads.items[id];
        string_id name = names[side][id];
        if (!name || is_shared[name] || !thread->is_main)
            continue;
        if (lone && lone != name)
            return 0;
        lone = name;
    }
    return lone;
}

/* Two builds of a program often have two names, such as server-old and server-new. */
static void pair_renamed(const struct run *runs, struct catalog *into, string_id **names)
{
    string_id lone[] = {lone_program(runs, into, names, BEFORE),
                        lone_program(runs, into, names, AFTER)};
    if (!lone[BEFORE] || !lone[AFTER])
        return;
    AUTO_FREE char *text = string_format("%s → %s", catalog_string(into, lone[BEFORE]),
                                         catalog_string(into, lone[AFTER]));
    string_id both = catalog_add_string(into, text);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (thread_id id = 0; id < runs[side].profile->threads.count; id++)
            if (names[side][id] == lone[side])
                names[side][id] = both;
}

void common_group_names(const struct run runs[SIDE_COUNT], enum grouping grouping,
                        struct catalog *into, string_id *names[SIDE_COUNT])
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = runs[side].profile;
        names[side] = allocate(profile->threads.count + 1, sizeof(*names[side]));
        for (thread_id id = 0; id < profile->threads.count && grouping != BY_NONE; id++)
            if (!profile->threads.items[id].is_placeholder)
                names[side][id] = catalog_add_string(
                    into, own_name(profile, &profile->threads.items[id], grouping));
    }
    if (grouping != BY_THREAD)
        merge_numbered(runs, into, names);
    pair_renamed(runs, into, names);
}

/* Java's Main$$Lambda$14/0x0000000800c03000.run becomes Main$$Lambda.run. */
static void append_stable(struct buffer *into, const char *name)
{
    const char *lambda = strstr(name, "$$Lambda");
    if (!lambda) {
        buffer_append(into, name, signature_stable_length(name));
        return;
    }
    const char *rest = lambda + strlen("$$Lambda");
    buffer_append(into, name, (size_t)(rest - name));
    rest += strspn(rest, "$" DIGITS);
    if (text_starts_with(rest, "/0x") || text_starts_with(rest, ".0x"))
        rest += 3 + strspn(rest + 3, HEX_DIGITS);
    buffer_append_text(into, rest);
}

/* A folded line may begin with "name-PID/TID". Returns where those numbers begin, or the end. */
static size_t length_without_ids(const char *name)
{
    const char *dash = strrchr(name, '-');
    bool has_ids = dash && dash > name && dash[1] && !dash[1 + strspn(dash + 1, DIGITS "/")];
    return has_ids ? (size_t)(dash - name) : strlen(name);
}

/* Of the frames without a name that stacks of either side have in one module. */
struct module_builds {
    string_id module; /* as those frames begin */
    string_id build;
    bool is_mixed, is_in[SIDE_COUNT];
};

struct namer {
    const struct profile *profile;
    struct catalog *into;
    struct table modules; /* its strings are those of `into` */
};

/* Where "+0x" is in a name such as [libc.so.6+0x1234], or NULL. */
static const char *offset_in(const char *name)
{
    return name[0] == '[' ? strstr(name, "+0x") : NULL;
}

static struct module_builds *module_of(struct namer *namer, const char *name)
{
    string_id module = catalog_add_bytes(namer->into, name, (size_t)(offset_in(name) - name));
    return table_insert(&namer->modules, &module, NULL);
}

/* A catalog also has the frames of time outside the range, so only those of stacks count. */
static void note_builds(struct namer *namer, const struct profile *profile, enum side side)
{
    AUTO_FREE bool *is_seen = allocate(profile->paths.trie.count, sizeof(*is_seen));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        for (path_id id = profile_stack(profile, i)->key.path; id != PATH_EMPTY && !is_seen[id];) {
            const struct path *path = paths_at(&profile->paths, id);
            const char *name = profile_text(profile, path->key.name);
            is_seen[id] = true;
            id = path->key.caller;
            if (!offset_in(name))
                continue;
            string_id build = catalog_add_string(
                namer->into,
                profile_text(profile, catalog_frame(profile->catalog, path->frame)->build_id));
            struct module_builds *module = module_of(namer, name);
            module->is_mixed |= !build || (module->build && module->build != build);
            module->build = build;
            module->is_in[side] = true;
        }
    }
}

/* An offset names the same code only in the same build, and a bare address only in one process. */
static string_id common_name(struct namer *namer, const struct path *path, bool *is_nameless)
{
    const char *name = profile_text(namer->profile, path->key.name), *offset = offset_in(name);
    CLEANUP(buffer_free) struct buffer text = {0};
    if (offset) {
        const struct module_builds *module = module_of(namer, name);
        *is_nameless = module->is_mixed || !module->is_in[BEFORE] || !module->is_in[AFTER];
    }
    if (*is_nameless) {
        buffer_printf(&text, "%.*s]", (int)(offset - name), name);
    } else if (text_starts_with(name, "0x") && !name[2 + strspn(name + 2, HEX_DIGITS)]) {
        *is_nameless = true;
        buffer_append_text(&text, "[unknown]");
    } else if (path->key.caller == PATH_EMPTY && name[length_without_ids(name)] &&
               recording_fact(&namer->profile->notes, FACT_THREADLESS)) {
        buffer_printf(&text, "%.*s-N", (int)length_without_ids(name), name);
    } else {
        append_stable(&text, name);
    }
    return catalog_add_string(namer->into, buffer_text(&text));
}

struct known_name {
    string_id name;
    frame_id frame;
    bool is_nameless;
};

/* What tells the program's own code from a library's. */
static frame_id common_frame(const struct namer *namer, const struct path *path, string_id name)
{
    const struct frame *frame = catalog_frame(namer->profile->catalog, path->frame);
    return catalog_add_frame(
        namer->into,
        &(struct frame){
            .name = name,
            .module = catalog_add_string(namer->into, profile_text(namer->profile, frame->module)),
            .file = catalog_add_string(namer->into, profile_text(namer->profile, frame->file))});
}

path_id *common_paths(const struct run runs[SIDE_COUNT], enum side side, struct profile *merged)
{
    const struct profile *profile = runs[side].profile, *other = runs[!side].profile;
    struct namer namer = {profile, merged->catalog, TABLE_OF(struct module_builds, module)};
    note_builds(&namer, profile, side);
    note_builds(&namer, other, !side);

    AUTO_FREE struct known_name *known = allocate(profile->catalog->frames.count, sizeof(*known));
    /* Otherwise --inline on one side would seem to move time from callers to new functions. */
    bool keeps_inlined = catalog_has_inlined(other->catalog);
    path_id *common = allocate(profile->paths.trie.count, sizeof(*common));
    for (path_id id = PATH_EMPTY + 1; id < profile->paths.trie.count; id++) {
        const struct path *path = paths_at(&profile->paths, id);
        if (path->kind == FRAME_INLINED && !keeps_inlined && path->key.caller != PATH_EMPTY) {
            common[id] = common[path->key.caller];
            continue;
        }
        struct known_name at_root = {0};
        struct known_name *name = path->key.caller == PATH_EMPTY ? &at_root : &known[path->frame];
        if (!name->name) {
            name->name = common_name(&namer, path, &name->is_nameless);
            name->frame = common_frame(&namer, path, name->name);
        }
        path_id caller = common[path->key.caller];
        /* How many nameless frames lie in a row changes with inlining. */
        if (name->is_nameless && paths_at(&merged->paths, caller)->key.name == name->name) {
            common[id] = caller;
            continue;
        }
        common[id] = trie_insert(&merged->paths.trie, caller, name->name, NULL);
        struct path *copy = trie_at(&merged->paths.trie, common[id]);
        copy->kind = path->kind;
        copy->frame = name->frame;
    }
    table_free(&namer.modules);
    return common;
}
