/* Finds the hosts that differ from most others of their service. */
#pragma once

#include "model/recording.h"

/* With fewer, there is no telling which is the odd one. */
#define LEAST_PEERS 3

enum host_measure {
    MEASURE_CPU_PER_REQUEST, /* nanoseconds */
    MEASURE_P99,
    MEASURE_WAIT_PER_REQUEST,
    MEASURE_RUN_QUEUE,    /* time waiting for a CPU, for each unit of running time */
    MEASURE_REQUEST_RATE, /* a second */
    MEASURE_CORES,
    MEASURE_COUNT,
};

/* NAN where the host has too little to tell. */
double host_measure(const struct host_figures *host, enum host_measure measure);

struct odd_host {
    const struct host_figures *host;
    enum host_measure measure; /* in which it differs most */
    double value, usual;       /* the second is the median of its service */
    size_t peers;              /* the other hosts of that */
};

typedef ARRAY(struct odd_host) odd_hosts;

/* The oddest first. The caller frees the list. */
odd_hosts odd_hosts_find(const struct recording *fleet);
