#include "moments.h"

#include <ctype.h>
#include <time.h>

#include "base/units.h"

#define HOUR_SECONDS 3600L
#define DAY_SECONDS (24 * HOUR_SECONDS)

struct typed_time {
    struct tm calendar;
    uint64_t fraction;
    bool has_date, has_time, has_zone;
    long offset;
};

/* The moments that a typed time can mean. */
struct readings {
    uint64_t utc[2];
    size_t count;
};

/* Reads ":SS.fff", of which both parts are optional. */
static const char *parse_seconds(const char *text, struct typed_time *typed)
{
    if (*text != ':')
        return text;
    text = strptime(text, ":%S", &typed->calendar);
    if (!text || (*text != '.' && *text != ','))
        return text;
    if (!isdigit((unsigned char)text[1]))
        return NULL;
    uint64_t place = SECOND;
    for (text++; isdigit((unsigned char)*text); text++) {
        place /= 10;
        typed->fraction += (uint64_t)(*text - '0') * place;
    }
    return text;
}

static bool parse_zone(const char *text, struct typed_time *typed)
{
    text += strspn(text, " ");
    typed->has_zone = *text;
    if (!*text || !strcasecmp(text, "UTC") || !strcasecmp(text, "GMT"))
        return true;
    struct tm zone = {0};
    text = strptime(text, "%z", &zone);
    typed->offset = zone.tm_gmtoff;
    return text && !*text && labs(typed->offset) < DAY_SECONDS;
}

static bool parse_typed(const char *text, struct typed_time *typed)
{
    const char *rest = strptime(text, "%Y-%m-%d", &typed->calendar);
    typed->has_date = rest;
    typed->has_time = !rest || (*rest && strchr("T ", *rest) && strchr(rest, ':'));
    if (typed->has_time) {
        rest = strptime(rest ? rest + 1 : text, "%H:%M", &typed->calendar);
        rest = rest ? parse_seconds(rest, typed) : NULL;
    }
    return rest && parse_zone(rest, typed);
}

/* There is none where the clocks skip it, and there are two where they go back. */
static struct readings readings_of(const struct typed_time *typed)
{
    struct readings readings = {0};
    const struct tm *wanted = &typed->calendar;
    for (int is_summer = 1; is_summer >= (typed->has_time ? 0 : -1); is_summer--) {
        /* These two move a time that does not exist, such as 31 February, to one that does. */
        struct tm real = *wanted;
        real.tm_isdst = is_summer;
        time_t seconds = typed->has_zone ? timegm(&real) - typed->offset : mktime(&real);
        /* Where the clocks skip midnight, a date alone still means the start of that day. */
        bool is_exact = real.tm_hour == wanted->tm_hour && real.tm_min == wanted->tm_min;
        bool exists =
            real.tm_mday == wanted->tm_mday && (is_exact || (is_summer < 0 && !readings.count));
        uint64_t utc = (uint64_t)seconds * SECOND + typed->fraction;
        if (exists && seconds >= 0 && (uint64_t)seconds < UINT64_MAX / SECOND &&
            readings.count < (typed->has_time ? 2U : 1U) &&
            (!readings.count || readings.utc[0] != utc))
            readings.utc[readings.count++] = utc;
    }
    return readings;
}

static char *describe(uint64_t utc, const struct typed_time *typed)
{
    time_t seconds = (time_t)(utc / SECOND) + typed->offset;
    struct tm calendar;
    (typed->has_zone ? gmtime_r : localtime_r)(&seconds, &calendar);
    calendar.tm_gmtoff += typed->offset;
    char text[64];
    strftime(text, sizeof(text), "%FT%T%z", &calendar);
    return string_copy(text);
}

static struct error *ambiguous(const char *flag, const char *text, const struct typed_time *typed,
                               struct readings readings)
{
    AUTO_FREE char *first = describe(readings.utc[0], typed);
    AUTO_FREE char *second = describe(readings.utc[1], typed);
    return error_new(ERROR_USAGE, "%s '%s' is ambiguous: it may be %s or %s; give the one you mean",
                     flag, text, first, second);
}

struct error *moment_parse(const char *flag, const char *text, struct moment *moment)
{
    *moment = (struct moment){*text == '-' ? MOMENT_BEFORE_END : MOMENT_SINCE_START, .text = text};
    if (parse_duration(text + (*text == '-'), &moment->nanoseconds))
        return NULL;
    struct typed_time typed = {0};
    bool is_time = parse_typed(text, &typed);
    moment->kind = typed.has_date ? MOMENT_UTC : MOMENT_TIME_OF_DAY;
    if (is_time && !typed.has_date)
        return NULL;
    struct readings readings = is_time ? readings_of(&typed) : (struct readings){0};
    moment->nanoseconds = readings.utc[0];
    if (readings.count)
        return readings.count == 1 ? NULL : ambiguous(flag, text, &typed, readings);
    return error_new(ERROR_USAGE,
                     "%s takes a time such as 30s, -5m or 10:30, or a date and time that exist, "
                     "such as '2026-03-02 14:00' or 2026-03-02T14:00:00Z; not '%s'",
                     flag, text);
}

/* The one inside the extent, or else the nearest. */
static struct error *choose_day(const char *flag, struct extent_in_time extent,
                                struct moment *moment)
{
    struct typed_time typed = {0};
    parse_typed(moment->text, &typed);
    struct readings inside = {0};
    uint64_t least_distance = UINT64_MAX;
    time_t first = (time_t)(extent.begin / SECOND) + typed.offset;
    struct tm day;
    (typed.has_zone ? gmtime_r : localtime_r)(&first, &day);
    /* Any time of day comes twice in these, if it does at all. */
    day.tm_mday -= 2;
    for (int i = 0; i < 5 && inside.count < 2; i++) {
        day.tm_mday++;
        timegm(&day);
        typed.calendar.tm_year = day.tm_year;
        typed.calendar.tm_mon = day.tm_mon;
        typed.calendar.tm_mday = day.tm_mday;
        struct readings readings = readings_of(&typed);
        for (const uint64_t *utc = readings.utc; utc < readings.utc + readings.count; utc++) {
            uint64_t distance = excess(extent.begin, *utc) + excess(*utc, extent.end);
            if (!distance && inside.count < 2)
                inside.utc[inside.count++] = *utc;
            moment->nanoseconds = distance < least_distance ? *utc : moment->nanoseconds;
            least_distance = lesser(least_distance, distance);
        }
    }
    return inside.count == 2 ? ambiguous(flag, moment->text, &typed, inside) : NULL;
}

struct error *moment_settle(const char *flag, struct extent_in_time extent, struct moment *moment)
{
    if (!moment_needs_extent(moment))
        return NULL;
    bool is_before_end = moment->kind == MOMENT_BEFORE_END;
    /* A recording without a clock then says what to give instead. */
    moment->kind = extent.is_utc || !is_before_end ? MOMENT_UTC : MOMENT_SINCE_START;
    if (!is_before_end)
        return extent.is_utc ? choose_day(flag, extent, moment) : NULL;
    moment->nanoseconds = excess(extent.end, moment->nanoseconds);
    return NULL;
}

char *phrase_moment(const struct recording *recording, uint64_t time)
{
    time_t seconds = (time_t)((recording->start_utc + time) / SECOND);
    struct tm calendar;
    char text[64];
    if (recording->start_utc && recording->end >= HOUR && gmtime_r(&seconds, &calendar) &&
        strftime(text, sizeof(text), "%FT%TZ", &calendar))
        return string_copy(text);
    return string_format("%.1f s", (double)time / SECOND);
}
