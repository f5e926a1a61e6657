#include "book_reader.h"

#include "latmap/decode/bpf_records.h"

/* Between the ends of batches, reading may take this share of our time at most. */
#define TICK (100 * MILLISECOND)
#define READING_SHARE 200

/* A wait that ends brings its own stack. Looking is for those that may not end in time. */
#define WORTH_A_LOOK (500 * MILLISECOND)
#define LOOKING_BUDGET (20 * MILLISECOND)
#define LAST_LOOKING_BUDGET SECOND

struct looked_at {
    uint64_t tid, since;
};

struct books_event {
    struct event event;
    uint64_t books[];
};

static void add_books(struct book_reader *reader, const struct bpf_books *books, size_t size,
                      uint64_t as_of)
{
    struct books_event *whole = allocate(1, sizeof(*whole) + size);
    /* Books that were opened during the reading must not come before their fork or exec. */
    uint64_t time = books->adopted > as_of ? books->adopted : as_of;
    whole->event =
        (struct event){EVENT_BOOKS,  books->record.pid, books->record.tid,
                       .time = time, .is_target = true, .books = memcpy(whole->books, books, size)};
    stream_add(reader->inquiry->stream, &whole->event);
}

struct looking {
    uint64_t as_of, least_age, deadline;
    struct table done;
};

static void look_at_wait(struct book_reader *reader, const struct bpf_books *books,
                         struct looking *looking)
{
    struct looked_at wait = {books->record.tid, books->since};
    if (!(books->record.flags & BOOKS_WAIT_IS_FOLLOWED) ||
        books->since + looking->least_age > looking->as_of)
        return;
    if (!table_find(&reader->looked_at, &wait)) {
        if (clock_read(CLOCK_MONOTONIC) > looking->deadline)
            return;
        inquiry_look_back(reader->inquiry, (struct task){books->record.pid, books->record.tid},
                          looking->as_of, books->time_slices);
    }
    table_insert(&looking->done, &wait, NULL);
}

struct error *book_reader_read(struct book_reader *reader, uint64_t as_of,
                               enum reading_purpose purpose)
{
    bool closes_batch = purpose != READING_TICKS, ends = purpose == READING_ENDS;
    uint64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID);
    TRY(kernel_ledger_read(reader->kernel, as_of, purpose, &reader->books));
    uint64_t pause = (clock_read(CLOCK_THREAD_CPUTIME_ID) - started) * READING_SHARE;
    reader->next_reading = as_of + (pause > TICK ? pause : TICK) - TICK / 10;

    struct looking looking = {as_of, ends ? 0 : WORTH_A_LOOK,
                              clock_read(CLOCK_MONOTONIC) +
                                  (ends ? LAST_LOOKING_BUDGET : LOOKING_BUDGET),
                              SET_OF(struct looked_at)};
    for (size_t at = 0, size; at + BPF_BOOKS_WITHOUT_HISTOGRAMS <= reader->books.size; at += size) {
        const struct bpf_books *books = (const void *)(reader->books.bytes + at);
        size = books->record.flags & BOOKS_HAVE_HISTOGRAMS ? sizeof(*books)
                                                           : BPF_BOOKS_WITHOUT_HISTOGRAMS;
        add_books(reader, books, size, as_of);
        look_at_wait(reader, books, &looking);
    }
    if (closes_batch) {
        table_free(&reader->looked_at);
        reader->looked_at = looking.done;
        reader->closed_at = clock_read(CLOCK_MONOTONIC);
    }
    return NULL;
}

void book_reader_free(struct book_reader *reader)
{
    buffer_free(&reader->books);
    table_free(&reader->looked_at);
}
