/* The table and the facts of a page's requests. */
#include "content.h"
#include "render/json/profile_parts.h"
#include "render/report/request_phrases.h"

/* Labels are the few texts that requests and their parts repeat. */
static uint32_t label_number(struct page *page, const char *text)
{
    string_id label = catalog_add_string(page->profile->catalog, text);
    return table_index(&page->labels, table_insert(&page->labels, &label, NULL));
}

static uint32_t thread_label(struct page *page, thread_id id)
{
    const struct profile_thread *thread = &page->profile->threads.items[id];
    AUTO_FREE char *text =
        string_format("%s (%u)", profile_text(page->profile, thread->comm), thread->tid);
    return label_number(
        page, thread->is_group || !thread->tid ? profile_text(page->profile, thread->comm) : text);
}

static uint32_t waker_label(struct page *page, const struct profile_stack_key *stack)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (stack_has_waker(stack))
        append_waker(&text, page->profile, stack->waker_name, stack->waker_path);
    return label_number(page, buffer_text(&text));
}

#define APPEND_COLUMN(item, array, value)                                                          \
    ARRAY_FOR_EACH (item, array)                                                                   \
    buffer_append_varint(into, value)

void page_append_requests(struct buffer *into, struct page *page)
{
    const tracked_request_list *requests = profile_tracked_requests(page->profile);
    buffer_append_varint(into, requests->count);
    APPEND_COLUMN(each, requests, each->request.start);
    APPEND_COLUMN(each, requests, each->request.latency);
    APPEND_COLUMN(each, requests, each->request.count);
    APPEND_COLUMN(each, requests, each->request.time);
    APPEND_COLUMN(each, requests, label_number(page, profile_text(page->profile, each->listener)));

    const page_parts *parts = &page->parts;
    buffer_append_varint(into, parts->count);
    APPEND_COLUMN(part, parts, part->request);
    APPEND_COLUMN(part, parts, part->offset);
    APPEND_COLUMN(part, parts, part->slice.length);
    APPEND_COLUMN(part, parts, part->slice.stack.state);
    APPEND_COLUMN(part, parts, part->slice.is_exact);
    APPEND_COLUMN(part, parts, page->tree.part_ends[part - parts->items]);
    APPEND_COLUMN(part, parts, thread_label(page, part->slice.stack.thread));
    APPEND_COLUMN(part, parts, waker_label(page, &part->slice.stack));
}

void page_set_request_facts(json_object *facts, const struct page *page)
{
    const struct profile *profile = page->profile;
    json_object *labels = json_set_array(facts, "labels");
    for (uint32_t i = 0; i < page->labels.count; i++)
        json_push(labels,
                  json_text(profile_text(profile, *(string_id *)table_at(&page->labels, i))));
    json_object *findings = json_set_array(facts, "requestFindings");
    const struct request_sums *sums = profile_requests(profile);
    json_set(facts, "usualLatency",
             json_integer(sums ? latency_percentile(&sums->all.latencies, 0.9) : 0));
    if (!sums)
        return;
    struct tail tail = explain_tail(profile, sums);
    char *phrases[] = {phrase_latencies(&sums->all),
                       tail.share ? phrase_tail(profile, &tail) : NULL, phrase_untimed(&sums->all),
                       phrase_sampled(&sums->all)};
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (phrases[i])
            json_push(findings, json_text(phrases[i]));
        free(phrases[i]);
    }
}
