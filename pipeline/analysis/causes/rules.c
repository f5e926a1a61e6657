#include "rules.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

#define BLANKS " \t"
#define UTF8_MARK "\xEF\xBB\xBF"
#define EXAMPLE "lock contended cache lock: cache_get; pthread_mutex_lock"

extern const unsigned char shipped_rules[];

static const char *const role_names[] = {"wait",   "work",      "idle",  "contended", "library",
                                         "kernel", "collector", "pause", "startup"};

const char *cause_name(enum cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"lock",
                                                   "network",
                                                   "disk",
                                                   "timer",
                                                   "pipe",
                                                   "poll",
                                                   "child",
                                                   "page fault",
                                                   "run queue",
                                                   "safepoint",
                                                   "garbage collection",
                                                   "other"};
    return names[cause];
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* Steps over the words if the text begins with them. */
static bool take_words(char **text, const char *words)
{
    size_t length = strlen(words);
    if (strncasecmp(*text, words, length) != 0 || !strchr(BLANKS, (*text)[length]))
        return false;
    *text = trim(*text + length);
    return true;
}

/* Each of these parsers returns what is wrong, or NULL. */
static const char *parse_heading(char *text, struct rule *rule)
{
    for (rule->role = ROLE_LIBRARY; rule->role < COUNT_OF(role_names); rule->role++)
        if (!strcasecmp(text, role_names[rule->role]))
            return NULL;
    while (!take_words(&text, cause_name(rule->cause)))
        if (++rule->cause == CAUSE_COUNT)
            return "a rule begins with its cause: lock, network, disk, timer, pipe, poll, child, "
                   "page fault, run queue, safepoint, garbage collection or other";
    for (rule->role = ROLE_WAIT; !take_words(&text, role_names[rule->role]); rule->role++)
        if (rule->role == ROLE_CONTENDED)
            return "the cause must be followed by wait, work, idle or contended";
    rule->label = text;
    return NULL;
}

static const char *parse_frames(struct rules *rules, char *text, struct rule *rule)
{
    while (text) {
        char *names = trim(strsep(&text, ";"));
        if (!strcmp(names, "$")) {
            rule->is_anchored = true;
            continue;
        }
        uint32_t step = *names == '!' ? STEP_FORBIDDEN : rule->step_count++;
        if (rule->step_count > MAX_RULE_STEPS)
            return "a rule can ask for 32 frames at most";
        if (rule->role >= ROLE_LIBRARY && step)
            return "library, kernel, collector, pause and startup take only names, separated by "
                   "'|'";
        for (names += step == STEP_FORBIDDEN; names;) {
            const char *name = trim(strsep(&names, "|"));
            if (!*name)
                return "a frame's name is missing after the colon, or beside a ';' or '|'";
            ARRAY_PUSH(&rules->patterns, {name, (uint32_t)rules->list.count, step});
        }
    }
    return rule->step_count ? NULL : "a rule needs a frame without '!'; '*' stands for any";
}

/* A '#' within a word is part of a name, as in Ruby's Queue#pop. */
static void drop_comment(char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark == line || strchr(BLANKS, mark[-1])) {
            *mark = '\0';
            return;
        }
}

static const char *parse_line(struct rules *rules, char *line)
{
    drop_comment(line);
    line = trim(line);
    if (!*line)
        return NULL;
    char *heading = trim(strsep(&line, ":"));
    if (!line || *line == ':')
        return "a rule has a colon before its frames, as in '" EXAMPLE "'";
    struct rule rule = {.label = ""};
    const char *fault = parse_heading(heading, &rule) ?: parse_frames(rules, line, &rule);
    if (!fault)
        ARRAY_PUSH(&rules->list, rule);
    return fault;
}

struct error *rules_parse(struct rules *rules, const char *text, const char *origin)
{
    char *rest = string_copy(text);
    ARRAY_PUSH(&rules->texts, rest);
    for (size_t number = 1; rest; number++) {
        size_t length = strcspn(rest, "\r\n");
        bool is_crlf = text_starts_with(rest + length, "\r\n");
        char *line = strsep(&rest, "\r\n");
        if (is_crlf)
            rest++;
        if (text_starts_with(line, UTF8_MARK))
            line += strlen(UTF8_MARK);
        const char *fault = parse_line(rules, line);
        if (fault)
            return error_new(ERROR_USAGE, "%s:%zu: %s", origin, number, fault);
    }
    return NULL;
}

struct error *rules_parse_shipped(struct rules *rules)
{
    return rules_parse(rules, (const char *)shipped_rules, "latmap's own rules");
}

/* A no-break space looks like any other, and would make a name match nothing. */
static void replace_no_break_spaces(char *text)
{
    while ((text = strstr(text, "\xC2\xA0")))
        text[0] = text[1] = ' ';
}

struct error *rules_add_file(struct selection *selection, const char *path)
{
    AUTO_FREE char *text = allocate(MAX_RULES_SIZE + 2, 1);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? -1 : read_fully(descriptor, text, MAX_RULES_SIZE + 1);
    if (size < 0)
        return error_system(errno, "cannot read the rules in '%s'", path);
    if (selection->rules.size + (size_t)size > MAX_RULES_SIZE)
        return error_new(ERROR_USAGE, "with '%s' the rules exceed the limit of 256 KiB", path);
    if (strlen(text) != (size_t)size)
        return error_new(ERROR_USAGE, "'%s' is binary or UTF-16; save the rules as UTF-8 text",
                         path);
    replace_no_break_spaces(text);
    CLEANUP(rules_free) struct rules rules = {0};
    TRY(rules_parse(&rules, text, path));
    buffer_printf(&selection->rules, "%s\n", text);
    return NULL;
}

bool rule_pattern_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

void rules_free(struct rules *rules)
{
    ARRAY_FOR_EACH (text, &rules->texts)
        free(*text);
    ARRAY_FREE(&rules->texts);
    ARRAY_FREE(&rules->list);
    ARRAY_FREE(&rules->patterns);
}
