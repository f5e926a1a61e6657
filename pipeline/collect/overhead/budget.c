#include "budget.h"

#include <math.h>

#include "base/units.h"

/* Of the limit. The rest is for what no measurement sees, such as the caches that we disturb. */
#define AIM 0.75
#define LOWEST_AIM 0.3
/* With less of the limit than this, samples would be given up for next to nothing. */
#define LEAST_FOR_SAMPLES 0.1
#define REPAYMENT_TIME (4 * SECOND)
#define IDLENESS_TIME (10 * SECOND) /* over which it is averaged */

/* Loading symbols costs much for a moment, and no rate would have spared it. */
#define LARGEST_STEP_DOWN 3.0
#define LARGEST_STEP_UP 1.5
#define TOLERANCE 1.2

static double within_rates(const struct budget *budget, double slowdown)
{
    return fmax(1, fmin(slowdown, budget->most_for_cost));
}

void budget_begin(struct budget *budget, double busy_cpus, double sample_cost)
{
    budget->for_load = 1;
    budget_note_load(budget, busy_cpus);
    double share = budget->samplers * budget->frequency * sample_cost / SECOND;
    budget->for_cost = 1;
    if (!budget->limit)
        return;
    budget->most_for_cost =
        fmin(share / (LEAST_FOR_SAMPLES * budget->limit), budget->frequency / LEAST_CLOCK_HZ);
    budget->for_cost = within_rates(budget, share / (AIM * budget->limit));
}

static double busy_cpus_at_full_rate(const struct budget *budget)
{
    return MACHINE_SAMPLES_PER_SECOND / (budget->samplers * fmin(budget->frequency, 1000));
}

double budget_busy_cpus_allowed(const struct budget *budget)
{
    return busy_cpus_at_full_rate(budget) * budget->for_load;
}

void budget_note_load(struct budget *budget, double busy_cpus)
{
    double needed = busy_cpus / busy_cpus_at_full_rate(budget);
    if (needed > budget->for_load || needed < budget->for_load / TOLERANCE / TOLERANCE)
        budget->for_load = needed <= 1 ? 1 : needed * sqrt(TOLERANCE);
    else if (needed < 1 / TOLERANCE)
        budget->for_load = 1;
}

void budget_note_cost(struct budget *budget, struct budget_window window)
{
    if (!budget->limit || !window.length)
        return;
    double allowed = budget->limit * (double)cost_basis(window);
    double idle = 1 - (double)window.running / (double)cost_basis(window);
    budget->idle += (idle - budget->idle) * fmin(1, (double)window.length / IDLENESS_TIME);
    double repaid_share = (double)window.length / REPAYMENT_TIME;
    /* What was saved is not spent later, and a debt that no rate could prevent is soon forgiven. */
    budget->debt =
        fmax(0, fmin(budget->debt + (double)window.cost - allowed, allowed / repaid_share));
    double aim = fmax(AIM * allowed - budget->debt * repaid_share, LOWEST_AIM * allowed);
    double step = fmax(1 / LARGEST_STEP_UP, fmin((double)window.cost / aim, LARGEST_STEP_DOWN));
    if (step > TOLERANCE)
        budget->for_cost = within_rates(budget, fmax(budget->for_load, budget->for_cost) * step);
    else if (step < 1 / TOLERANCE)
        budget->for_cost = within_rates(budget, budget->for_cost * step);
}

double budget_slowdown(const struct budget *budget)
{
    /* A target that seldom runs has few samples to save, whatever else we cost. */
    double worth = budget->idle < 0.5
                       ? INFINITY
                       : exp2(ceil(log2(budget->most_for_cost * (1 - budget->idle))));
    return fmax(budget->for_load, fmin(budget->for_cost, worth));
}
