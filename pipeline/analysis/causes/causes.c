/* Each name is compared with the patterns once, and each path is walked once for each state. */
#include "causes.h"

#include <math.h>

#include "base/text.h"
#include "held_waits.h"
#include "query/signature.h"

#define NO_RULE UINT32_MAX

struct known_name {
    uint32_t first_hit, hit_count;
    bool is_known, is_library, enters_kernel, collects, pauses;
    bool is_startup;
};

struct known_module {
    bool is_known, is_library;
};

struct known_verdict {
    struct verdict_key {
        uint32_t state;
        path_id path;
    } key;
    struct verdict verdict;
};

/* How far one walk, from the leaf outwards, has got with a rule. */
struct progress {
    uint32_t walk, steps_left;
    bool is_forbidden;
};

/* The innermost frame outside the kernel, and the innermost outside libraries too, if any. */
struct callers {
    path_id user : 30;
    bool collects : 1, pauses : 1;
    path_id own : 30;
    bool is_in_kernel : 1, is_known : 1;
};

struct causes {
    struct consumer consumer; /* takes no rows: paths are judged on demand */
    struct rules rules;
    size_t users_rules;             /* so many of them */
    ARRAY(struct known_name) names; /* by string_id */
    struct known_name states[STATE_COUNT];
    number_list hits;          /* the patterns that each name matches, in the table's order */
    struct progress *progress; /* by rule */
    number_list completed;     /* the rules whose steps the current walk has all met */
    struct table verdicts;
    struct callers *callers;            /* by path_id */
    number_list pending;                /* paths whose callers are being found, leaf first */
    ARRAY(struct known_module) modules; /* by string_id */
};

static struct causes *causes_of(const struct profile *profile)
{
    return PROFILE_ANALYSIS(profile, &causes_analysis, struct causes);
}

static struct known_name match_name(struct causes *causes, const char *name)
{
    struct known_name known = {(uint32_t)causes->hits.count, .is_known = true};
    /* A compiler's clone of a function, such as f.isra.0, is still that function. */
    size_t length = signature_stable_length(name);
    AUTO_FREE char *plain = name[length] ? string_format("%.*s", (int)length, name) : NULL;
    for (uint32_t i = 0; i < causes->rules.patterns.count; i++) {
        const struct rule_pattern *pattern = &causes->rules.patterns.items[i];
        bool may_match = *pattern->text == *name || *pattern->text == '*';
        if (!may_match || !(rule_pattern_matches(pattern->text, name) ||
                            (plain && rule_pattern_matches(pattern->text, plain))))
            continue;
        enum rule_role role = causes->rules.list.items[pattern->rule].role;
        known.is_library |= role == ROLE_LIBRARY;
        known.enters_kernel |= role == ROLE_KERNEL;
        known.collects |= role == ROLE_COLLECTOR;
        known.pauses |= role == ROLE_PAUSE;
        known.is_startup |= role == ROLE_STARTUP;
        if (role < ROLE_LIBRARY)
            ARRAY_PUSH(&causes->hits, i);
    }
    known.hit_count = (uint32_t)causes->hits.count - known.first_hit;
    return known;
}

static struct known_name name_of(const struct profile *profile, const struct path *path)
{
    struct causes *causes = causes_of(profile);
    ARRAY_EXTEND(&causes->names, (size_t)path->key.name + 1);
    struct known_name *known = &causes->names.items[path->key.name];
    if (known->is_known)
        return *known;
    /* So that --full-signatures changes no verdict. */
    CLEANUP(buffer_free) struct buffer name = {0};
    const char *shown = profile_text(profile, path->key.name);
    if (path->kind == FRAME_JIT || !strchr(shown, '('))
        buffer_append_text(&name, shown);
    else
        signature_append_short(&name, shown);
    return *known = match_name(causes, buffer_text(&name));
}

/* A frame meets one step of a rule at most. */
static void advance(struct causes *causes, struct known_name name, bool is_above_site)
{
    uint32_t advanced = NO_RULE, walk = causes->verdicts.count;
    for (uint32_t i = name.first_hit; i < name.first_hit + name.hit_count; i++) {
        const struct rule_pattern *pattern = &causes->rules.patterns.items[causes->hits.items[i]];
        struct progress *progress = &causes->progress[pattern->rule];
        const struct rule *rule = &causes->rules.list.items[pattern->rule];
        if (is_above_site && rule->is_anchored && pattern->step == rule->step_count - 1)
            continue;
        if (progress->walk != walk)
            *progress = (struct progress){walk, rule->step_count};
        if (pattern->step == STEP_FORBIDDEN) {
            progress->is_forbidden = true;
        } else if (pattern->rule != advanced && pattern->step + 1 == progress->steps_left) {
            advanced = pattern->rule;
            if (!--progress->steps_left)
                ARRAY_PUSH(&causes->completed, pattern->rule);
        }
    }
}

static uint32_t first_rule(const struct profile *profile, enum state state, path_id id, path_id own)
{
    struct causes *causes = causes_of(profile);
    causes->completed.count = 0;
    advance(causes, causes->states[state], false);
    for (; id != PATH_EMPTY; id = paths_at(&profile->paths, id)->key.caller)
        advance(causes, name_of(profile, paths_at(&profile->paths, id)), id < own);
    uint32_t first = NO_RULE;
    ARRAY_FOR_EACH (rule, &causes->completed)
        if (*rule < first && !causes->progress[*rule].is_forbidden)
            first = *rule;
    return first;
}

/* Their functions' names say too little to be listed in rules. */
static bool is_in_waiting_module(const struct profile *profile, const struct path *path)
{
    static const char *const files[] = {"*/lib/python3*/threading.py",
                                        "*/lib/python3*/queue.py",
                                        "*/lib/python3*/selectors.py",
                                        "*/lib/python3*/socket.py",
                                        "*/lib/python3*/ssl.py",
                                        "*/lib/python3*/subprocess.py",
                                        "*/lib/python3*/concurrent/futures/_base.py",
                                        "node:*"};
    const char *file = profile_text(profile, catalog_frame(profile->catalog, path->frame)->file);
    for (size_t i = 0; path->kind == FRAME_JIT && i < COUNT_OF(files); i++)
        if (rule_pattern_matches(files[i], file))
            return true;
    return false;
}

static bool is_in_library(const struct profile *profile, const struct path *path)
{
    static const char *const modules[] = {"libc.so*", "libc-2.*",    "libpthread*", "ld-linux*",
                                          "ld-musl*", "libstdc++*",  "libc++.so*",  "libgcc_s*",
                                          "[vdso]",   "*.cpython-3*"};
    struct causes *causes = causes_of(profile);
    string_id module = catalog_frame(profile->catalog, path->frame)->module;
    ARRAY_EXTEND(&causes->modules, (size_t)module + 1);
    struct known_module *known = &causes->modules.items[module];
    for (size_t i = 0; i < COUNT_OF(modules) && !known->is_known; i++)
        known->is_library |=
            rule_pattern_matches(modules[i], basename(profile_text(profile, module)));
    known->is_known = true;
    return known->is_library || name_of(profile, path).is_library ||
           is_in_waiting_module(profile, path);
}

/* The function whose code holds the frame: the frame itself, unless it was inlined. */
static path_id host_of(const struct paths *paths, path_id id)
{
    while (id != PATH_EMPTY && paths_at(paths, id)->kind == FRAME_INLINED &&
           paths_at(paths, id)->key.caller != PATH_EMPTY)
        id = paths_at(paths, id)->key.caller;
    return id;
}

static bool is_from_system_source(const struct profile *profile, const struct path *path)
{
    const char *file = profile_text(profile, catalog_frame(profile->catalog, path->frame)->file);
    return text_starts_with(file, "/usr/include/") || text_starts_with(file, "/rustc/") ||
           strstr(file, "/include/c++/");
}

/* What a library function inlines is its own, but a template's may be the program's closure. */
static bool is_inlined_library(const struct profile *profile, path_id id)
{
    const struct path *path = paths_at(&profile->paths, id);
    if (path->kind != FRAME_INLINED)
        return false;
    const struct path *host = paths_at(&profile->paths, host_of(&profile->paths, id));
    return is_from_system_source(profile, path) ||
           (is_in_library(profile, host) && !is_from_system_source(profile, host));
}

/* `outer` is what was found for the path's caller. */
static struct callers extend_callers(const struct profile *profile, struct callers outer,
                                     path_id id)
{
    const struct path *path = paths_at(&profile->paths, id);
    outer.is_known = true;
    outer.collects |= name_of(profile, path).collects;
    outer.pauses |= name_of(profile, path).pauses;
    outer.is_in_kernel = outer.is_in_kernel || enters_kernel(profile, id);
    if (outer.is_in_kernel || path->kind == FRAME_MARKER)
        return outer;
    outer.user = id;
    if (!is_in_library(profile, path) && !is_inlined_library(profile, id))
        outer.own = id;
    return outer;
}

static struct callers find_callers(const struct profile *profile, path_id id)
{
    struct causes *causes = causes_of(profile);
    if (!causes->callers)
        causes->callers = allocate(profile->paths.trie.count, sizeof(*causes->callers));
    for (; id != PATH_EMPTY && !causes->callers[id].is_known;
         id = paths_at(&profile->paths, id)->key.caller)
        ARRAY_PUSH(&causes->pending, id);
    struct callers callers = causes->callers[id];
    while (causes->pending.count) {
        id = causes->pending.items[--causes->pending.count];
        callers = causes->callers[id] = extend_callers(profile, callers, id);
    }
    return callers;
}

/* One stack may be both: a read may be of the next request, or of a database's answer. */
static struct verdict observe(struct verdict verdict, struct held_wait wait)
{
    bool is_loop = verdict.is_event_loop || wait.overlaps;
    double share = wait.share;
    /* A loop that waits while a request does is free for the next one. */
    if (share < (is_loop ? 0.8 : 0.03) || (verdict.is_event_loop && wait.overlaps))
        share = 0;
    /* What requests queue behind is no wait for them, unless it is for another client. */
    bool is_doubtful = (wait.holds_up && verdict.cause != CAUSE_NETWORK) ||
                       (wait.is_unsure && verdict.cause != CAUSE_POLL) ||
                       (verdict.is_contention && wait.share > 0.03);
    if (isnan(wait.share) || (share < 0.5 && is_doubtful))
        return verdict;
    verdict.is_observed = true;
    verdict.held_share = share > 0.8 ? 1 : share;
    verdict.is_idle = share < 0.5;
    verdict.is_contention &= !verdict.is_idle;
    verdict.is_work = !verdict.is_idle && !verdict.is_contention;
    return verdict;
}

static struct verdict verdict_of_rule(const struct profile *profile, const struct rule *rule)
{
    return (struct verdict){
        .cause = rule->cause,
        .is_idle = rule->role == ROLE_IDLE && (!profile->view || profile->view->has_idle_time),
        .is_work = rule->role == ROLE_WORK,
        .is_contention = rule->role == ROLE_CONTENDED,
        .is_housekeeping = !strcmp(rule->label, "JVM housekeeping"),
        .is_matched = true,
        .label = catalog_add_string(profile->catalog, rule->label),
        .is_event_loop = rule->cause == CAUSE_POLL &&
                         (rule->role == ROLE_IDLE || !strcmp(rule->label, "epoll"))};
}

static struct verdict judge(const struct profile *profile, enum state state, path_id path)
{
    struct callers callers = find_callers(profile, path);
    path_id site_path = (path_id)callers.own ?: (path_id)callers.user ?: path;
    string_id site = site_path == PATH_EMPTY ? 0 : paths_at(&profile->paths, site_path)->key.name;
    /* A runnable thread has been woken already, so it is never idle. */
    if (state == STATE_RUNNABLE)
        return (struct verdict){CAUSE_RUN_QUEUE, .is_matched = true, .site = site};
    uint32_t index = first_rule(profile, state, path, host_of(&profile->paths, callers.own));
    const struct causes *causes = causes_of(profile);
    const struct rule *rule = index == NO_RULE ? NULL : &causes->rules.list.items[index];
    struct verdict verdict = rule ? verdict_of_rule(profile, rule) : (struct verdict){CAUSE_OTHER};
    verdict.site = site;
    /* A rule of kind `wait` only names it. */
    if (rule && index < causes->users_rules && rule->role != ROLE_WAIT)
        return verdict;
    return observe(verdict, held_wait_at(profile, state, user_part(profile, path)));
}

struct verdict profile_verdict(const struct profile *profile, enum state state, path_id path)
{
    /* No rule is needed for this verdict, so it is not cached. */
    if (state == STATE_RUNNABLE)
        return judge(profile, state, path);
    bool added;
    struct known_verdict *known =
        table_insert(&causes_of(profile)->verdicts, &(struct verdict_key){state, path}, &added);
    if (added)
        known->verdict = judge(profile, state, path);
    return known->verdict;
}

struct path_parts parts_of_path(const struct profile *profile, path_id path)
{
    struct callers callers = find_callers(profile, path);
    return (struct path_parts){callers.own, callers.user};
}

bool enters_kernel(const struct profile *profile, path_id id)
{
    const struct path *path = paths_at(&profile->paths, id);
    return path->kind == FRAME_KERNEL || name_of(profile, path).enters_kernel;
}

bool is_startup(const struct profile *profile, path_id id)
{
    const struct path *path = paths_at(&profile->paths, id);
    return name_of(profile, path).is_startup ||
           text_starts_with(profile_text(profile, path->key.name), "[libc.so.6+");
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    (void)catalog;
    struct causes *causes = NEW(struct causes);
    CLEANUP(buffer_free) struct buffer users = {0};
    buffer_append(&users, selection->rules.bytes ?: "", selection->rules.size);
    /* The users' rules were checked when they were read, and ours are by a test. */
    if (rules_parse(&causes->rules, buffer_text(&users), "--rules"))
        abort();
    causes->users_rules = causes->rules.list.count;
    if (rules_parse_shipped(&causes->rules))
        abort();
    causes->progress = allocate(causes->rules.list.count, sizeof(*causes->progress));
    causes->verdicts = TABLE_OF(struct known_verdict, key);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        AUTO_FREE char *name = string_format("[%s]", state_frame_name(state));
        causes->states[state] = match_name(causes, name);
    }
    return &causes->consumer;
}

static void destroy(struct consumer *consumer)
{
    struct causes *causes = CONTAINER_OF(consumer, struct causes, consumer);
    rules_free(&causes->rules);
    ARRAY_FREE(&causes->names);
    ARRAY_FREE(&causes->hits);
    ARRAY_FREE(&causes->completed);
    free(causes->progress);
    free(causes->callers);
    ARRAY_FREE(&causes->pending);
    ARRAY_FREE(&causes->modules);
    table_free(&causes->verdicts);
    free(causes);
}

const struct analysis_ops causes_analysis = {
    .create = create, .destroy = destroy, .applies_to_events = true};

struct profile *profile_for_verdicts(const struct selection *selection)
{
    struct profile *profile = NEW(struct profile);
    profile->catalog = catalog_new();
    profile_add_causes(profile, selection);
    return profile;
}

void profile_add_causes(struct profile *profile, const struct selection *selection)
{
    ARRAY_PUSH(&profile->analyses, {&causes_analysis, create(selection, profile->catalog)});
}

path_id program_part(const struct profile *profile, path_id path)
{
    string_id site = profile_verdict(profile, STATE_RUNNABLE, path).site;
    for (path_id id = path; id != PATH_EMPTY; id = paths_at(&profile->paths, id)->key.caller)
        if (paths_at(&profile->paths, id)->key.name == site)
            return id;
    return user_part(profile, path);
}

struct runtime_work runtime_work_in(const struct profile *profile, path_id path)
{
    struct callers callers = find_callers(profile, path);
    return (struct runtime_work){callers.collects, callers.pauses};
}
