#include "stream.h"

enum {
    ITEM_RECORD,
    ITEM_EVENT,
};

void stream_add(struct stream *stream, struct event *event)
{
    order_add(&stream->order, (struct ordered){event->time, event, ITEM_EVENT});
}

void stream_add_plain(struct stream *stream, struct event event)
{
    stream_add(stream, memcpy(NEW(struct event), &event, sizeof(event)));
}

static void add_records(struct stream *stream, struct haul *haul)
{
    size_t at = 0;
    ARRAY_FOR_EACH (section, &haul->sections) {
        while (at < section->end) {
            const struct perf_event_header *record = (const void *)(haul->records.bytes + at);
            uint64_t time = ring_record_time(record);
            order_add(&stream->order, (struct ordered){time, record, ITEM_RECORD, section->cpu});
            haul->latest = time > haul->latest ? time : haul->latest;
            at += record->size;
        }
    }
}

bool stream_refill(struct stream *stream)
{
    struct haul *haul = drain_take(stream->drain);
    if (!haul)
        return false;
    add_records(stream, haul);
    ARRAY_FOR_EACH (gap, &haul->gaps)
        stream_add_plain(stream, *gap);
    ARRAY_PUSH(&stream->hauls, haul);
    stream->complete_until = haul->complete_until;
    return true;
}

static void release_hauls(struct stream *stream, uint64_t taken_until)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (haul, &stream->hauls) {
        if ((*haul)->latest < taken_until)
            drain_release(stream->drain, *haul);
        else
            stream->hauls.items[kept++] = *haul;
    }
    stream->hauls.count = kept;
}

static bool decode(struct stream *stream, const struct ordered *item)
{
    bool is_event = decoder_decode(stream->decoder, item->record, &stream->decoded);
    stream->decoded.cpu = item->cpu;
    return is_event;
}

const struct event *stream_next(struct stream *stream, uint64_t until)
{
    free(TAKE(stream->spent));
    for (const struct ordered *item; (item = order_take(&stream->order, until));) {
        if (item->kind == ITEM_EVENT)
            return stream->spent = (struct event *)item->record;
        if (decode(stream, item))
            return &stream->decoded;
    }
    release_hauls(stream, until);
    return NULL;
}

const struct event *stream_peek(struct stream *stream, size_t *position)
{
    for (const struct ordered *item;
         (item = order_peek(&stream->order, (*position)++, UINT64_MAX));)
        if (item->kind == ITEM_RECORD && decode(stream, item))
            return &stream->decoded;
    return NULL;
}

void stream_free(struct stream *stream)
{
    while (stream_next(stream, UINT64_MAX))
        continue;
    ARRAY_FREE(&stream->hauls);
    order_free(&stream->order);
}
