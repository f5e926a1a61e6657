latmap-diff(1)

# NAME

latmap-diff - compare two recordings

# SYNOPSIS

*latmap diff* [_OPTION_...] _BEFORE_ _AFTER_

*latmap diff* [_OPTION_...] _DIR_ [*--at* _TIME_]

# DESCRIPTION

Compares time on and off the CPU, and cycles per instruction, for each request if
both sides have requests, or else for each second or operation. With requests it
also shows the change in their rate, p50 and p99. Changes within the sampling noise are not flagged. _BEFORE_ and
_AFTER_ are anything that *latmap-render*(1) reads.

Given one workdir, it compares before and after its last deploy, or else its
last restart, or the time that *--at* gives.

_FORMAT_ is *svg* (the default), *png*, *pdf*, *json*, or *text* (the default on
a terminal).

# OPTIONS

; options

# EXIT STATUS

3 if *--fail-over* was exceeded; the output is still written. 1 if
*--fail-over* or *--ops* is given and part of a recording is missing.
Otherwise as in *latmap*(1).

# EXAMPLES

```
latmap diff old.data new.data -o change.svg
latmap diff week -f text
latmap diff old.data new.data -f text --ops 1,1 --fail-over 10
```

# SEE ALSO

*latmap*(1), *latmap-render*(1), *latmap-report*(1)
