#include "latmap/query/ranking.h"
#include "latmap/render/report.h"

static void add_states(struct document *document, const struct profile *profile)
{
    struct section *section = document_add_section(document, "states", "Time by state");
    section_add_column(section, COLUMN_LABEL, "state");
    section_add_column(section, COLUMN_NUMBER, "%s", unit_of(profile));
    section_add_column(section, COLUMN_NUMBER, "share");
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (!profile->time[state])
            continue;
        section_add_portion(section, state_name(state), (double)profile->time[state],
                            colour_of_state(state));
        section_add_text(section, "%s", state_name(state));
        section_add_amount(section, profile, profile->time[state]);
        section_add_share(section, profile->time[state], time_sum(profile->time),
                          colour_of_state(state));
    }
}

static void add_threads(struct document *document, const struct profile *profile)
{
    struct section *section = document_add_section(document, "threads", "Threads");
    section_add_column(section, COLUMN_LABEL, "name");
    for (enum state state = 0; state < STATE_COUNT; state++)
        section_add_column(section, COLUMN_NUMBER, "%s", state_name(state));
    thread_ranking threads = rank_threads(profile);
    ARRAY_FOR_EACH (thread, &threads) {
        section_add_text(section, "%s", profile_text(profile, thread->comm));
        for (enum state state = 0; state < STATE_COUNT; state++)
            section_add_amount(section, profile, thread->time[state]);
    }
    ARRAY_FREE(&threads);
}

struct document report_document(const struct profile *profile, const struct output_options *options)
{
    (void)options;
    struct document document = {0};
    AUTO_FREE char *extent = phrase_extent(profile);
    document_set_title(&document, phrase_target(profile), extent);
    ARRAY_FOR_EACH (warning, &profile->notes.warnings)
        document_add_warning(&document, "%s", warning->text);
    add_states(&document, profile);
    add_threads(&document, profile);
    return document;
}
