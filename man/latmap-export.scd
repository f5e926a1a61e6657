latmap-export(1)

# NAME

latmap-export - write the stacks of a recording for other tools

# SYNOPSIS

*latmap export* [_OPTION_...] [_INPUT_...]

# DESCRIPTION

Writes the selected stacks as data. _FORMAT_ is *json* (the default), *folded*
for flame graph tools, *pprof*, *speedscope*, or *trace* for a timeline in
Perfetto or Chrome.

_INPUT_ is a workdir (by default latmap.data), a perf.data, *perf script* text,
folded stacks, the stacks of bcc, bpftrace or DTrace, or - for standard input.
Several inputs are merged. It may also be the URL of a fleet in ClickHouse: see
*latmap-push*(1).

# OPTIONS

; options

# EXAMPLES

```
latmap export --state running -o cpu.folded
latmap export -o app.pb.gz
latmap export --from 2s --to 3s -o app.trace.json
```

# SEE ALSO

*latmap*(1), *latmap-import*(1)
