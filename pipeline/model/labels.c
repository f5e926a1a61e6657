#include "labels.h"

#include <ctype.h>

#include "base/text.h"

#define MOST_LABELS 16
#define LONGEST_KEY 64
#define LONGEST_VALUE 256
#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The length of the key that `text` begins with, before an equals sign; or 0. */
static size_t key_length(const char *text)
{
    size_t length = strspn(text, KEY_CHARACTERS);
    return isalpha((unsigned char)*text) && text[length] == '=' && length <= LONGEST_KEY ? length
                                                                                         : 0;
}

struct error *labels_parse(struct labels *labels, const char *text)
{
    size_t length = key_length(text);
    if (!length || !text[length + 1])
        return error_new(ERROR_USAGE,
                         "--label takes KEY=VALUE, such as zone=eu-1, with a key of up to %d "
                         "letters, digits and underscores that begins with a letter; not '%s'",
                         LONGEST_KEY, text);
    AUTO_FREE char *key = string_format("%.*s", (int)length, text);
    if (strlen(text + length + 1) > LONGEST_VALUE)
        return error_new(ERROR_USAGE, "the value of the label %s is longer than %d bytes", key,
                         LONGEST_VALUE);
    if (labels_find(labels, key))
        return error_new(ERROR_USAGE, "the label %s is given twice; give each key once", key);
    if (labels->pairs.count == MOST_LABELS)
        return error_new(ERROR_USAGE, "give at most %d labels", MOST_LABELS);
    labels_set(labels, key, text + length + 1);
    return NULL;
}

void labels_set(struct labels *labels, const char *key, const char *value)
{
    notes_set(&labels->pairs, key, value);
}

void labels_set_all(struct labels *labels, const struct labels *more)
{
    ARRAY_FOR_EACH (label, &more->pairs)
        labels_set(labels, label->key, label->text);
}

const char *labels_find(const struct labels *labels, const char *key)
{
    return notes_find(&labels->pairs, key);
}

bool labels_include(const struct labels *labels, const struct labels *wanted)
{
    ARRAY_FOR_EACH (label, &wanted->pairs)
        if (strcmp(labels_find(labels, label->key) ?: "", label->text) != 0)
            return false;
    return true;
}

/* One fact holds all, so that a later recorder's set replaces the earlier one. Each is
 * KEY=SIZE:VALUE. */
void labels_store(const struct labels *labels, struct recording *recording)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    ARRAY_FOR_EACH (label, &labels->pairs)
        buffer_printf(&text, "%s=%zu:%s", label->key, strlen(label->text), label->text);
    recording_set_fact(recording, FACT_LABELS, "%s", buffer_text(&text));
}

static void add_stored(struct labels *labels, const char *text)
{
    for (size_t length; labels->pairs.count < MOST_LABELS + 2 && (length = key_length(text));) {
        char *colon;
        size_t size = strtoul(text + length + 1, &colon, 10);
        if (*colon != ':' || !size || size > strlen(colon + 1))
            return;
        AUTO_FREE char *key = string_format("%.*s", (int)length, text);
        AUTO_FREE char *value = string_format("%.*s", (int)size, colon + 1);
        labels_set(labels, key, value);
        text = colon + 1 + size;
    }
}

/* "nginx" for "nginx (pid 70)", "service nginx.service" or "program /usr/sbin/nginx". */
static char *service_of(const char *target)
{
    static const char *const kinds[] = {"service ", "cgroup ", "program "};
    if (!strcmp(target, TARGET_WHOLE_SYSTEM))
        return string_copy("system");
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_starts_with(target, kinds[i]) && *basename(target + strlen(kinds[i])))
            target = basename(target + strlen(kinds[i]));
    const char *end = strstr(target, " (pid ") ?: target + strlen(target);
    if (!*end && text_ends_with(target, ".service"))
        end -= strlen(".service");
    return end > target
               ? string_format("%.*s", (int)lesser((size_t)(end - target), LONGEST_VALUE), target)
               : string_copy("unknown");
}

struct labels labels_of(const struct recording *recording)
{
    struct labels labels = {0};
    AUTO_FREE char *service = service_of(recording_fact(recording, FACT_TARGET) ?: "");
    labels_set(&labels, LABEL_HOST, recording_fact(recording, FACT_HOST) ?: "unknown");
    labels_set(&labels, LABEL_SERVICE, service);
    add_stored(&labels, recording_fact(recording, FACT_LABELS) ?: "");
    return labels;
}

void labels_free(struct labels *labels)
{
    notes_free(&labels->pairs);
}
