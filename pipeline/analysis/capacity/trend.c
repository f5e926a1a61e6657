/* Least squares, with a level for each day of the week and one slope for all. */
#include "trend.h"

#include <math.h>
#include <stdbool.h>

#define WEEK 7
#define LEAST_FREEDOM 6
#define LEAST_CHANGE 0.01 /* of the level, over all days; less may be rounding */

struct model {
    const struct daily_value *values;
    size_t count;
    unsigned cycle;    /* WEEK, or 1 for none */
    uint32_t step_day; /* if not 0, the figure steps up on it, and has no slope */
};

struct fit {
    double x[WEEK], y[WEEK], count[WEEK]; /* the first two are means */
    double slope, spread;                 /* the latter is the sum of squares of x */
    double misfit;                        /* the sum of squares of what is left */
    double persistence;                   /* the correlation of that from one day to the next */
};

static double x_of(const struct model *model, const struct daily_value *value)
{
    return model->step_day ? value->day >= model->step_day : value->day;
}

static struct fit fit_model(struct model model)
{
    struct fit fit = {0};
    const struct daily_value *end = model.values + model.count;
    for (const struct daily_value *at = model.values; at < end; at++) {
        unsigned group = at->day % model.cycle;
        fit.count[group]++;
        fit.x[group] += (x_of(&model, at) - fit.x[group]) / fit.count[group];
        fit.y[group] += (at->value - fit.y[group]) / fit.count[group];
    }
    for (const struct daily_value *at = model.values; at < end; at++) {
        double x = x_of(&model, at) - fit.x[at->day % model.cycle];
        fit.spread += x * x;
        fit.slope += x * (at->value - fit.y[at->day % model.cycle]);
    }
    fit.slope = fit.spread > 0 ? fit.slope / fit.spread : 0;
    double last = 0;
    for (const struct daily_value *at = model.values; at < end; at++) {
        unsigned group = at->day % model.cycle;
        double left = at->value - fit.y[group] - fit.slope * (x_of(&model, at) - fit.x[group]);
        fit.misfit += left * left;
        fit.persistence += left * last;
        last = left;
    }
    fit.persistence = fit.misfit > 0 ? fit.persistence / fit.misfit : 0;
    return fit;
}

/* Student's t for 99%, to within 1% from six degrees of freedom. */
static double t_factor(double freedom)
{
    return 2.576 + (4.92 + (8.83 + 12.1 / freedom) / freedom) / freedom;
}

/* A deploy changes a figure once, and says nothing of the days to come. 0 if a line fits as well.
 */
static uint32_t find_step(struct model model, double rounding, double margin)
{
    double least = (fit_model(model).misfit - rounding) / margin;
    uint32_t best = 0;
    for (size_t i = 1; i < model.count; i++) {
        model.step_day = model.values[i].day;
        double misfit = fit_model(model).misfit;
        if (misfit < least) {
            least = misfit;
            best = model.step_day;
        }
    }
    return best;
}

struct trend trend_fit(const struct daily_value *values, size_t count)
{
    struct trend trend = {TREND_TOO_SHORT, NAN, NAN, NAN};
    struct fit fit = fit_model((struct model){values, count, WEEK});
    double freedom = (double)count - 1;
    for (unsigned group = 0; group < WEEK; group++) {
        freedom -= fit.count[group] > 0;
        trend.middle += fit.x[group] * fit.count[group] / fmax(1, (double)count);
    }
    if (count < TREND_LEAST_DAYS || freedom < LEAST_FREEDOM)
        return trend;
    for (unsigned group = 0; group < WEEK; group++)
        if (fit.count[group] > 0)
            trend.level =
                fmax(trend.level, fit.y[group] + fit.slope * (trend.middle - fit.x[group]));
    /* Days that are high or low in runs are less evidence than their number. A fit hides some. */
    double persistence = fmin(0.9, fmax(0, fit.persistence + (1 + 4 * fit.persistence) / freedom));
    double least_slope = LEAST_CHANGE * trend.level / (values[count - 1].day - values[0].day);
    double error = t_factor(freedom) *
                   sqrt(fit.misfit / freedom / fit.spread * (1 + persistence) / (1 - persistence));
    trend.slope = fit.slope;
    trend.slope_low = fit.slope - error;
    trend.slope_high = fit.slope + error;
    bool is_clear = fabs(fit.slope) > fmax(error, least_slope);
    /* Some day always fits scatter a little better. */
    double margin = is_clear ? 2 : 20, rounding = (double)count * pow(1e-3 * trend.level, 2);
    trend.step_day = find_step((struct model){values, count, WEEK}, rounding, margin)
                         ?: find_step((struct model){values, count, 1}, rounding, margin);
    trend.kind = trend.step_day  ? TREND_STEP
                 : !is_clear     ? TREND_UNCLEAR
                 : fit.slope > 0 ? TREND_RISING
                                 : TREND_FALLING;
    return trend;
}
