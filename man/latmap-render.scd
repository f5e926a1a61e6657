latmap-render(1)

# NAME

latmap-render - draw a recording as a flame graph

# SYNOPSIS

*latmap render* [_OPTION_...] [_INPUT_...]

# DESCRIPTION

Draws one flame graph of the time on and off the CPU. Width is milliseconds.
Waits are blue. Work is coloured by cycles per instruction where those were
counted, from red (efficient) to violet (stalled).

_FORMAT_ is *svg* (the default), *png*, *pdf*, or *html*, which adds heat maps
over time.

_INPUT_ is a workdir (by default latmap.data), a perf.data, *perf script* text,
folded stacks, the stacks of bcc, bpftrace or DTrace, or - for standard input.
Several inputs are merged. It may also be the URL of a fleet in ClickHouse: see
*latmap-push*(1).

# OPTIONS

; options

# EXAMPLES

```
latmap render > latency.svg
latmap render --wakers -o waits.svg
latmap render --slower-than p99 -o tail.svg
latmap render perf.data -o spikes.html
```

# SEE ALSO

*latmap*(1), *latmap-record*(1), *latmap-report*(1)
