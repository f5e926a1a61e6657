#include "days.h"

#include <math.h>

#include "load_log.h"

#define MOST_DAYS 3660

/* The time that was recorded from `utc` on. */
static uint64_t recorded_in(const struct logged_input *input, uint64_t utc, uint64_t length)
{
    uint64_t clock = input->utc - input->start;
    return logged_time_between(input, excess(utc, clock), excess(utc + length, clock));
}

/* NAN if the requests would be charged with the cost of other work, or miss some of their own. */
static double requests_in(const struct load_log *log, uint64_t utc, uint64_t length)
{
    if (!log->hours.count || log->leaves_threads_out || log->inputs.items->lacks_hours)
        return NAN;
    double count = 0;
    for (uint64_t hour = utc / HOUR; hour < (utc + length) / HOUR; hour++) {
        const struct hour_of_requests *sum =
            table_find(&log->hours, &(struct hour_key){0, (uint32_t)hour});
        count += sum ? sum->count : 0;
    }
    return count;
}

static double cost_of(double cores, uint64_t recorded, double requests)
{
    return requests >= 1 ? cores * to_milliseconds(recorded) / requests : NAN;
}

static void add_days(struct days *days, const struct load_log *log)
{
    const struct logged_input *input = log->inputs.items;
    load_series means = load_log_series(log, 0, DAY);
    for (size_t i = 0; i < means.count; i++) {
        uint64_t number = input->utc / DAY + i, recorded = recorded_in(input, number * DAY, DAY);
        struct day day = {(uint32_t)number, recorded, recorded >= DAY / 10 * 9,
                          means.items[i].running, NAN};
        day.requests = requests_in(log, number * DAY, DAY);
        day.cpu_ms = cost_of(day.cores_mean, recorded, day.requests);
        days->whole_count += day.is_whole;
        ARRAY_PUSH(&days->days, day);
    }
    ARRAY_FREE(&means);
}

static void add_periods(struct days *days, const struct load_log *log)
{
    load_series periods = load_log_series(log, 0, days->period);
    for (size_t i = 0; i < periods.count; i++) {
        uint64_t utc = days->first_utc + i * days->period;
        uint64_t recorded = recorded_in(log->inputs.items, utc, days->period);
        /* A few minutes are not a busy hour. */
        double cores = recorded >= days->period / 2 ? periods.items[i].running : NAN;
        ARRAY_PUSH(&days->cpu_ms, cost_of(cores, recorded, requests_in(log, utc, days->period)));
        size_t index = lesser(utc / DAY - days->days.items->number, days->days.count - 1);
        struct day *day = &days->days.items[index];
        if (!isnan(cores) && !(cores <= day->cores_peak * (1 + 1e-9))) {
            day->cores_peak = cores;
            day->peak_utc = utc;
        }
    }
    ARRAY_FREE(&periods);
}

static struct trend trend_of_peaks(const struct days *days)
{
    AUTO_FREE struct daily_value *peaks = allocate(days->days.count, sizeof(*peaks));
    size_t count = 0;
    ARRAY_FOR_EACH (day, &days->days)
        if (day->is_whole && !isnan(day->cores_peak))
            peaks[count++] = (struct daily_value){day->number, day->cores_peak};
    return trend_fit(peaks, count);
}

static struct forecast forecast_of(const struct days *days)
{
    const struct trend *trend = &days->trend;
    uint32_t today = days->days.items[days->days.count - 1].number;
    struct forecast forecast = {FORECAST_NO_GROWTH,
                                today + FORECAST_REACH * (uint32_t)days->whole_count};
    if (trend->kind != TREND_RISING)
        return forecast;
    double room = days->cores_limit - trend->level;
    double day = round(trend->middle + room / trend->slope);
    forecast.kind = isnan(room)              ? FORECAST_NO_LIMIT
                    : day <= today           ? FORECAST_REACHED
                    : day > forecast.horizon ? FORECAST_DISTANT
                                             : FORECAST_DATE;
    double least_room =
        fmin(days->cores_limit / SATURATED_FACTOR, days->least_limit) - trend->level;
    double earliest = floor(trend->middle + least_room / trend->slope_high);
    if (forecast.kind == FORECAST_NO_LIMIT && earliest > today)
        forecast.earliest = (uint32_t)fmin(earliest, forecast.horizon);
    if (forecast.kind != FORECAST_DATE)
        return forecast;
    /* The limit is itself a prediction. */
    double latest =
        trend->middle + (days->cores_limit * SATURATED_FACTOR - trend->level) / trend->slope_low;
    forecast.day = (uint32_t)day;
    forecast.earliest = (uint32_t)fmax(today, earliest);
    forecast.latest = latest < forecast.horizon ? (uint32_t)ceil(latest) : 0;
    return forecast;
}

struct days days_of(const struct profile *profile, const struct capacity *capacity,
                    const struct headroom *headroom)
{
    const struct load_log *log = profile_load_log(profile);
    bool is_fleet = recording_fact(&profile->notes, FACT_HOSTS);
    if (!log || !(capacity || is_fleet))
        return (struct days){0};
    const struct logged_input *input = log->inputs.items;
    struct days days = {.period = greater(HOUR, capacity ? capacity->resolution : 0),
                        .cores_limit =
                            capacity ? capacity->total.cores_mean * headroom->factor : NAN,
                        .least_limit = capacity ? capacity->total.cores_mean * headroom->low : NAN};
    if (log->inputs.count != 1 || !input->utc || !input->span || input->extent < DAY ||
        input->extent > MOST_DAYS * DAY || input->utc > INT64_MAX || days.period > DAY)
        return (struct days){0};
    days.first_utc = input->utc / days.period * days.period;
    add_days(&days, log);
    if (!days.days.count)
        return days;
    add_periods(&days, log);
    /* It ended just after midnight. */
    days.days.count -=
        days.days.count > 1 && isnan(days.days.items[days.days.count - 1].cores_peak);
    days.trend = trend_of_peaks(&days);
    days.forecast = forecast_of(&days);
    return days;
}

void days_free(struct days *days)
{
    ARRAY_FREE(&days->days);
    ARRAY_FREE(&days->cpu_ms);
}
