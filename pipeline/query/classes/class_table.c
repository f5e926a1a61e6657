#include "class_table.h"

#include "base/text.h"

#define MAX_SETS 32
#define MAX_LABEL_GROUPS 4

extern const unsigned char shipped_classes[];

const char *class_tables_shipped(void)
{
    return (const char *)shipped_classes;
}

/* 0 if there is none of that name. */
static frame_sets find_set(const struct class_table *table, const char *name)
{
    for (unsigned i = 0; name && i < table->set_names.count; i++)
        if (!strcmp(table->set_names.items[i], name))
            return 1U << i;
    return 0;
}

/* The number of classes if there is none of that name. */
static unsigned find_class(const struct class_table *table, const char *name)
{
    unsigned class = 0;
    while (class < table->classes.count && strcmp(table->classes.items[class].name, name) != 0)
        class += 1;
    return class;
}

/* Each of these parsers returns what is wrong, or NULL. */
static const char *parse_frames(struct class_table *table, char *text, bool is_of_modules)
{
    const char *name = strsep(&text, " ");
    if (!find_set(table, name)) {
        if (table->set_names.count == MAX_SETS)
            return "a table has 32 sets of frames at most";
        ARRAY_PUSH(&table->set_names, name);
    }
    AUTO_FREE regex_t *regex = NEW(regex_t);
    if (!text || regcomp(regex, text, REG_EXTENDED))
        return "a set's name must be followed by a POSIX extended regular expression";
    ARRAY_PUSH(&table->patterns, {TAKE(regex), find_set(table, name), is_of_modules});
    return NULL;
}

static const char *parse_rule(struct class_table *table, unsigned class, char *text)
{
    struct class_rule rule = {class, find_set(table, strsep(&text, " "))};
    bool has_sets = rule.set;
    while (text && has_sets) {
        const char *word = strsep(&text, " ");
        if (!strcmp(word, "leaf")) {
            rule.needs_leaf = true;
        } else if (!strcmp(word, "replaced")) {
            rule.is_replaced = true;
        } else if (!strcmp(word, "calls") || !strcmp(word, "under")) {
            frame_sets set = find_set(table, strsep(&text, " "));
            *(!strcmp(word, "calls") ? &rule.calls : &rule.under) |= set;
            has_sets = set;
        } else {
            return "a rule's conditions are leaf, calls SET, under SET and replaced";
        }
    }
    if (!has_sets)
        return "a rule can only name a set that an earlier 'frames' line defines";
    ARRAY_PUSH(&table->rules, rule);
    return NULL;
}

static const char *parse_class_line(struct class_table *table, const char *keyword, char *text)
{
    const char *name = strsep(&text, ":");
    if (!text || *text++ != ' ')
        return "a class's name must be followed by a colon and a space";
    unsigned class = find_class(table, name);
    if (class == MAX_CLASSES)
        return "a table has 8 classes at most";
    if (class == table->classes.count)
        ARRAY_PUSH(&table->classes, {name, ""});
    if (!strcmp(keyword, "class"))
        return parse_rule(table, class, text);
    if (!strcmp(keyword, "about")) {
        table->classes.items[class].about = text;
    } else {
        table->ranked_class = class;
        table->ranked_noun = text;
    }
    return NULL;
}

static const char *parse_line(struct class_table *table, char *text)
{
    const char *keyword = strsep(&text, " ");
    if (text && (!strcmp(keyword, "frames") || !strcmp(keyword, "modules")))
        return parse_frames(table, text, *keyword == 'm');
    if (!strcmp(keyword, "class") || !strcmp(keyword, "about") || !strcmp(keyword, "ranks"))
        return parse_class_line(table, keyword, text);
    if (!text || strcmp(keyword, "advice") != 0)
        return "a line is runtime, frames, modules, class, about, ranks or advice, and then its "
               "text";
    table->advice = text;
    return NULL;
}

struct error *class_table_parse(const char *tables, const char *runtime, struct class_table **table)
{
    CLEANUP(class_table_cleanup) struct class_table *made = NEW(struct class_table);
    CLEANUP(buffer_free) struct buffer offered = {0};
    ARRAY_PUSH(&made->classes, {"other", ""});
    made->text = string_copy(tables);
    bool is_inside = false;
    for (char *rest = made->text; rest;) {
        char *line = strsep(&rest, "\n");
        if (text_starts_with(line, "runtime ")) {
            const char *name = line + strlen("runtime ");
            buffer_printf(&offered, "%s%s", offered.size ? " or " : "", name);
            is_inside = !strcasecmp(name, runtime);
            made->runtime = is_inside ? name : made->runtime;
        } else if (is_inside && *line && *line != '#') {
            AUTO_FREE char *whole = string_copy(line);
            const char *fault = parse_line(made, line);
            if (fault)
                return error_new(ERROR_FAILED, "the table of %s has '%s', but %s", runtime, whole,
                                 fault);
        }
    }
    if (!made->runtime)
        return error_new(ERROR_USAGE, "--classify takes %s, not '%s'", buffer_text(&offered),
                         runtime);
    *table = TAKE(made);
    return NULL;
}

/* Takes the name as a graph shows it, and a hyphen for a space, which spares quoting. */
static char *plain_class_name(char *name)
{
    name += strspn(name, " [");
    size_t length = strlen(name);
    while (length && strchr(" ]", name[length - 1]))
        name[--length] = '\0';
    for (char *at = name; (at = strpbrk(at, "-_"));)
        *at = ' ';
    return name;
}

static struct error *refuse_class(const struct class_table *table, const char *name)
{
    CLEANUP(buffer_free) struct buffer offered = {0};
    ARRAY_FOR_EACH (class, &table->classes) {
        buffer_append_text(&offered, offered.size ? ", " : "");
        for (const char *at = class->name; *at; at++)
            buffer_printf(&offered, "%c", *at == ' ' ? '-' : *at);
    }
    return error_new(ERROR_USAGE, "with --classify %s, --hide takes any of %s; not '%s'",
                     table->runtime, buffer_text(&offered), name);
}

struct error *class_table_choose(const struct class_table *table, const char *names,
                                 unsigned *classes)
{
    AUTO_FREE char *copy = string_copy(names);
    for (char *rest = copy; rest;) {
        const char *given = strsep(&rest, ",");
        AUTO_FREE char *name = string_copy(given);
        unsigned class = find_class(table, plain_class_name(name));
        if (class == table->classes.count)
            return refuse_class(table, given);
        *classes |= 1U << class;
    }
    return NULL;
}

frame_sets class_table_sets(const struct class_table *table, const char *frame_name,
                            const char *module)
{
    frame_sets sets = 0;
    ARRAY_FOR_EACH (pattern, &table->patterns)
        if (!(sets & pattern->set) &&
            !regexec(pattern->regex, pattern->is_of_modules ? module : frame_name, 0, NULL, 0))
            sets |= pattern->set;
    return sets;
}

void class_table_append_label(const struct class_table *table, const char *frame_name,
                              struct buffer *label)
{
    size_t start = label->size;
    ARRAY_FOR_EACH (pattern, &table->patterns) {
        regmatch_t groups[MAX_LABEL_GROUPS + 1];
        if (pattern->is_of_modules ||
            regexec(pattern->regex, frame_name, COUNT_OF(groups), groups, 0))
            continue;
        for (size_t i = 1; i < COUNT_OF(groups); i++)
            if (groups[i].rm_eo > groups[i].rm_so)
                buffer_printf(label, "%s%.*s", label->size > start ? "." : "",
                              groups[i].rm_eo - groups[i].rm_so, frame_name + groups[i].rm_so);
        break;
    }
    if (label->size == start)
        buffer_append_text(label, frame_name);
}

void class_table_free(struct class_table *table)
{
    if (!table)
        return;
    ARRAY_FOR_EACH (pattern, &table->patterns) {
        regfree(pattern->regex);
        free(pattern->regex);
    }
    ARRAY_FREE(&table->classes);
    ARRAY_FREE(&table->set_names);
    ARRAY_FREE(&table->patterns);
    ARRAY_FREE(&table->rules);
    free(table->text);
    free(table);
}
