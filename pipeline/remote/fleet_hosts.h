/* Tells a recording which hosts and services the selected minutes are of. */
#pragma once

#include "fleet_sums.h"
#include "model/recording.h"

/* FACT_HOSTS, FACT_HOST, FACT_TARGET and the facts that the minutes carry. */
MUST_CHECK struct error *fleet_fetch_facts(const struct fleet_scope *scope,
                                           struct recording *recording);

/* Fills `recording->hosts`. */
MUST_CHECK struct error *fleet_fetch_hosts(const struct fleet_scope *scope,
                                           struct recording *recording);
