#include "latmap/query/wakings.h"
#include "latmap/render/summary.h"
#include "latmap/render/wording.h"
#include "wakers.h"

#define LISTED_WAKINGS 10
#define LISTED_ACTIVITIES 3
/* A lock's own frames take most of a summary's line before the caller that matters. */
#define STACK_COLUMNS 110
#define INDENT 22

static void write_stack(FILE *out, const struct profile *profile, string_id comm, path_id path)
{
    CLEANUP(buffer_free) struct buffer line = {0};
    append_brief_stack(&line, profile, comm, path, STACK_COLUMNS);
    fprintf(out, "%s\n", buffer_text(&line));
}

static void write_meanwhile(FILE *out, const struct profile *profile, const struct waking *waking)
{
    const char *separator = " ";
    fprintf(out, "%*swhich meanwhile was", INDENT, "");
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (waking->waker_time[state] <= waking->recorded / 200)
            continue;
        fprintf(out, "%s%s %s", separator, state_name(state),
                figure_percent(waking->waker_time[state], waking->recorded).text);
        separator = ", ";
    }
    fputs(waking->blurred > waking->recorded / 2 ? " (around these short waits):\n" : ":\n", out);
    for (size_t i = 0; i < waking->activities.count && i < LISTED_ACTIVITIES; i++) {
        const struct waker_activity *activity = &waking->activities.items[i];
        if (i && activity->time < waking->recorded / 100)
            break;
        fprintf(out, "%*s%8s  %-8s  ", INDENT, "",
                figure_percent(activity->time, waking->recorded).text, state_name(activity->state));
        write_stack(out, profile, waking->key.waker_name, activity->path);
    }
}

static void write_share(FILE *out, const struct profile *profile, uint64_t time, uint64_t waiting)
{
    fprintf(out, "%10s %s %6s  ", figure_amount(profile, time).text, unit_of(profile),
            figure_percent(time, waiting).text);
}

static void write_waking(FILE *out, const struct profile *profile, const struct waking *waking)
{
    fprintf(out, "%-8s  ", state_name(waking->key.state));
    write_stack(out, profile, waking->key.comm, waking->key.path);
    fprintf(out, "%*swoken by  ", INDENT, "");
    write_stack(out, profile, waking->key.waker_name, waking->key.waker_path);
    if (waking->recorded)
        write_meanwhile(out, profile, waking);
}

void write_wakers_text(FILE *out, const struct profile *profile)
{
    CLEANUP(wakings_free) struct wakings wakings = rank_wakings(profile);
    if (!wakings.waiting)
        return;
    fprintf(out, "\nWho is woken by whom, of %s of waiting, leaf first:\n",
            figure_weight(profile, wakings.waiting).text);
    uint64_t unlisted = wakings.waiting - wakings.without_waker;
    for (size_t i = 0; i < wakings.list.count && i < LISTED_WAKINGS; i++) {
        write_share(out, profile, wakings.list.items[i].time, wakings.waiting);
        write_waking(out, profile, &wakings.list.items[i]);
        unlisted -= wakings.list.items[i].time;
    }
    if (unlisted) {
        write_share(out, profile, unlisted, wakings.waiting);
        fprintf(out, "in %zu more; render --wakers shows them all\n",
                wakings.list.count - LISTED_WAKINGS);
    }
    write_share(out, profile, wakings.without_waker, wakings.waiting);
    fputs("with no known waker\n", out);
}
