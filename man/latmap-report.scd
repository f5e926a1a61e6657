latmap-report(1)

# NAME

latmap-report - say what limits a service, and where its time goes

# SYNOPSIS

*latmap report* [_OPTION_...] [_INPUT_...]

# DESCRIPTION

Says in a few sentences what limits a service and how much more load it can
take. The figures follow: cores, thread pools, functions, waits by cause, stalls
and wakers.

For a launched command that ran to its end and served no requests, such as a
build, it gives the critical path and the parallelism instead of the load.

_FORMAT_ is *text* (the default), *json*, *csv*, *html* or *pdf*.

_INPUT_ is a workdir (by default latmap.data), a perf.data, *perf script* text,
folded stacks, the stacks of bcc, bpftrace or DTrace, or - for standard input.
Several inputs are merged. It may also be the URL of a fleet in ClickHouse: see
*latmap-push*(1).

# OPTIONS

; options

# EXAMPLES

```
latmap report --from 2s --to 5s
latmap report --ops 120000 -o capacity.pdf
```

# SEE ALSO

*latmap*(1), *latmap-diff*(1), *latmap-render*(1)
