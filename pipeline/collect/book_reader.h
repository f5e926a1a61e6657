/* Reads the books that the kernel keeps, now and then, and puts them into the stream. */
#pragma once

#include "inquiry.h"
#include "kernel_ledger.h"

/* The caller sets the first two, which are borrowed. */
struct book_reader {
    struct kernel_ledger *kernel;
    struct inquiry *inquiry;
    struct buffer books;
    struct table looked_at; /* the open waits that have had their stack read */
    uint64_t next_reading;  /* between the ends of batches */
    uint64_t closed_at;     /* when the latest reading for the end of a batch was done */
};

MUST_CHECK struct error *book_reader_read(struct book_reader *reader, uint64_t as_of,
                                          enum reading_purpose purpose);

void book_reader_free(struct book_reader *reader);
