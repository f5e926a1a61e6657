#include "ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/units.h"
#include "collect/host/perf_open.h"
#include "symbol/process/file_pins.h"

/* What a record needs besides its stack copy. Longer ones are rare, and counted when lost. */
#define RECORD_ROOM 1536

#define SELDOM_MS 10
/* So that threads with neighbouring ids share no entry, whichever events they sample. */
#define EVENTS_APART 331

static size_t mapped_size(const struct ring *ring)
{
    return ring->size + (size_t)sysconf(_SC_PAGESIZE);
}

bool ring_open(struct ring *ring)
{
    /* The ring belongs to an event on ourselves, so that it outlives any thread of the target. */
    struct perf_event_attr attr = perf_dummy_attr();
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)(ring->size / (ring->ring_kind == RING_EVENTS ? 8 : 2));
    ring->descriptor = perf_open(attr, 0, (int)ring->cpu, 0);
    if (ring->descriptor < 0)
        return false;
    void *memory =
        mmap(NULL, mapped_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
    if (memory == MAP_FAILED) {
        descriptor_close(&ring->descriptor);
        return false;
    }
    ring->control = memory;
    return true;
}

void ring_close(struct ring *ring)
{
    if (!ring->control)
        return;
    munmap(TAKE(ring->control), mapped_size(ring));
    descriptor_close(&ring->descriptor);
}

/* Records and their fields are 8-byte aligned, so a word never wraps around the end. */
static const void *at(const struct ring *ring, uint64_t position)
{
    return (const char *)ring->control + ring->control->data_offset + (position & (ring->size - 1));
}

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    return *(const uint64_t *)at(ring, position);
}

static void copy_out(const struct ring *ring, uint64_t position, size_t size, struct buffer *into)
{
    size_t before_end = ring->size - (position & (ring->size - 1));
    size_t first = size < before_end ? size : before_end;
    buffer_append(into, at(ring, position), first);
    buffer_append(into, at(ring, 0), size - first);
}

/* A stack copy ends its sample: the room's size, the room, and how much of it is filled. */
static void copy_record(const struct ring *ring, uint64_t position, struct perf_event_header header,
                        struct buffer *into)
{
    size_t room = ring->stack_copy, size = header.size;
    if (header.type != PERF_RECORD_SAMPLE || !room || size < room + 24 ||
        word_at(ring, position + size - room - 16) != room) {
        copy_out(ring, position, size, into);
        return;
    }
    size_t fields = size - room - 16;
    uint32_t pid = *(const uint32_t *)at(ring, position + 16);
    bool is_wanted = !ring->copies_only_for || file_pins_watches(ring->copies_only_for, pid);
    uint64_t filled = is_wanted ? word_at(ring, position + size - 8) : 0;
    uint64_t kept = filled < room ? (filled + 8) & ~UINT64_C(7) : room;
    header.size = (uint16_t)(fields + 16 + kept);
    buffer_append(into, &header, sizeof(header));
    copy_out(ring, position + sizeof(header), fields - sizeof(header), into);
    buffer_append(into, &kept, sizeof(kept));
    copy_out(ring, position + fields + 8, kept, into);
    buffer_append(into, &filled, sizeof(filled));
}

/* Acquire: the records before the head are complete. */
static uint64_t head_of(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* One of size 0 if there is no whole record. */
static struct perf_event_header header_at(const struct ring *ring, uint64_t position, uint64_t head)
{
    struct perf_event_header none = {0};
    if (position >= head)
        return none;
    struct perf_event_header header = *(const struct perf_event_header *)at(ring, position);
    return header.size < 32 || header.size > head - position ? none : header;
}

/* A thread that samples seldom is no cause of a backlog, and its waits may be too long to impute.
 */
static bool survives_thinning(struct ring *ring, uint64_t position)
{
    uint64_t event = word_at(ring, position + 8), thread = word_at(ring, position + 16) >> 32;
    uint16_t *latest = &ring->sampled_at[(thread + event * EVENTS_APART) % RING_THINNED_THREADS];
    uint16_t now = (uint16_t)(word_at(ring, position + 24) / MILLISECOND);
    bool is_seldom = (uint16_t)(now - *latest) >= SELDOM_MS;
    *latest = now;
    return is_seldom || ring->samples_seen++ % ring->samples_apart == 0;
}

static void copy_range(struct ring *ring, uint64_t tail, uint64_t head, struct buffer *into)
{
    for (struct perf_event_header header; into && (header = header_at(ring, tail, head)).size;
         tail += header.size)
        if (header.type != PERF_RECORD_SAMPLE || !ring->samples_apart ||
            survives_thinning(ring, tail))
            copy_record(ring, tail, header, into);
}

/* The time of the record that reaches past `mark`, or 0. */
static uint64_t time_at_mark(const struct ring *ring, uint64_t tail, uint64_t head, uint64_t mark)
{
    for (struct perf_event_header header; (header = header_at(ring, tail, head)).size;
         tail += header.size)
        if (tail + header.size > mark)
            return word_at(ring,
                           tail + (header.type == PERF_RECORD_SAMPLE ? 24 : header.size - 16U));
    return 0;
}

uint64_t ring_drain(struct ring *ring, struct buffer *into)
{
    uint64_t tail = ring->control->data_tail, head = head_of(ring), full_since = 0;
    copy_range(ring, tail, head, into);
    /* The ring can also fill up while we copy, so this is judged just before making room. */
    uint64_t latest_head = head_of(ring);
    /* Past this, small records such as a kernel thread's still come, but a stack copy cannot. */
    uint64_t mark = tail + excess(ring->size, (size_t)ring->stack_copy + RECORD_ROOM);
    if (latest_head > mark) {
        copy_range(ring, head, latest_head, into);
        head = latest_head;
        full_since = time_at_mark(ring, tail, head, mark);
    }
    /* Release: we are done with the records. */
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return full_since;
}
