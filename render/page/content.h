/*
 * What a page's script reads: a line of JSON, then the tables of nodes, cells, CPU use, lengths,
 * states, requests and their parts. A table is its number of rows, then each column in turn, all as
 * LEB128. web/page/data.js reads it.
 */
#pragma once

#include "base/buffer.h"
#include "render/json/value.h"
#include "tree.h"

/* The page numbers threads, names and stalls in its own way, from 0. */
struct page {
    const struct profile *profile;
    const struct output_options *options;
    page_parts parts;
    struct folding folding;
    struct page_tree tree;
    number_list threads; /* their ids, those that ran longest first */
    uint32_t *lane_of;   /* by thread_id: its place in `threads` */
    struct table names;  /* a set of string_id */
    struct table stalls; /* of page_stall */
    struct table labels; /* a set of string_id, which page_append_requests fills */
};

struct page_stall {
    uint32_t id;
    const struct grid_cell *heaviest; /* of its cells */
};

void page_append_facts(struct buffer *into, const struct page *page);
void page_append_tables(struct buffer *into, const struct page *page);
void page_append_requests(struct buffer *into, struct page *page);
void page_set_request_facts(json_object *facts, const struct page *page);
