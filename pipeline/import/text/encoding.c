#include "encoding.h"

#include <errno.h>
#include <iconv.h>

#define LONGEST_MARK 4

/* UTF-32 comes first, because its little-endian mark begins with that of UTF-16. */
static const struct encoding {
    const char *name, *mark;
    size_t mark_size;
} encodings[] = {
    {"UTF-32LE", "\xff\xfe\0\0", 4}, {"UTF-32BE", "\0\0\xfe\xff", 4}, {"UTF-16LE", "\xff\xfe", 2},
    {"UTF-16BE", "\xfe\xff", 2},     {"UTF-8", BYTE_ORDER_MARK, 3},
};

struct converter {
    struct filter filter;
    iconv_t state;
};

static enum filter_status convert(struct filter *filter, struct filter_step *step)
{
    char *input = (char *)step->input.at, *output = (char *)step->output;
    size_t left = step->input.left, room = step->room;
    iconv_t state = CONTAINER_OF(filter, struct converter, filter)->state;
    int cause = iconv(state, &input, &left, &output, &room) == (size_t)-1 ? errno : 0;
    cursor_take(&step->input, step->input.left - left);
    step->made = step->room - room;
    return cause == EILSEQ ? FILTER_DAMAGED : cause ? FILTER_WANTS_MORE : FILTER_AT_BOUNDARY;
}

static void release(struct filter *filter)
{
    iconv_close(CONTAINER_OF(filter, struct converter, filter)->state);
}

static struct error *add_converter(struct source *source, const char *encoding)
{
    if (LATMAP_STATIC)
        return error_new(ERROR_FAILED,
                         "%s is in %s, which a static latmap cannot read; convert it first with: "
                         "iconv -f %s -t UTF-8",
                         source_name(source), encoding, encoding);
    iconv_t state = iconv_open("UTF-8", encoding);
    if ((intptr_t)state == -1)
        return error_system(errno, "cannot convert %s from %s (save it as UTF-8)",
                            source_name(source), encoding);
    struct converter *converter = NEW(struct converter);
    *converter = (struct converter){{encoding, convert, release}, state};
    source_add_filter(source, &converter->filter);
    return NULL;
}

struct error *convert_to_utf8(struct source *source)
{
    struct cursor start;
    TRY(source_peek(source, LONGEST_MARK, &start));
    for (const struct encoding *known = encodings; known < encodings + COUNT_OF(encodings);
         known++) {
        if (start.left < known->mark_size || memcmp(start.at, known->mark, known->mark_size) != 0)
            continue;
        source_consume(source, known->mark_size);
        return strcmp(known->name, "UTF-8") ? add_converter(source, known->name) : NULL;
    }
    return NULL;
}

static enum filter_status replace_returns(struct filter *filter, struct filter_step *step)
{
    (void)filter;
    step->made = step->input.left < step->room ? step->input.left : step->room;
    for (size_t i = 0; i < step->made; i++)
        step->output[i] = step->input.at[i] == '\r' ? '\n' : step->input.at[i];
    cursor_take(&step->input, step->made);
    return FILTER_AT_BOUNDARY;
}

void convert_carriage_returns(struct source *source)
{
    struct filter *filter = NEW(struct filter);
    *filter = (struct filter){"text", replace_returns};
    source_add_filter(source, filter);
}
