latmap-record(1)

# NAME

latmap-record - record where a target's time goes

# SYNOPSIS

*latmap record* [_OPTION_...] [*--* _COMMAND_...]

# DESCRIPTION

Records the target until *-d* has passed, the target exits, or you press Ctrl-C.
The target is _COMMAND_, unless an option names another; then _COMMAND_ only
sets the duration. A running target is never stopped or signalled. Under sudo,
_COMMAND_ runs as the user who called sudo, unless *--user* names another.

With less privilege than root's, latmap records what it can and says what it had
to do without. An earlier recording in the workdir is renamed or continued,
never deleted.

# OPTIONS

; options

# FOLLOWING A SERVICE

*--service*, *--cgroup* and *--program* wait for a target that is down, and go
on across its restarts. *--program* follows the path, also after a deploy has
replaced the file or turned a link. Restarts and new builds are marked in the
recording. With *-d* or _COMMAND_, it is an error if the target never runs.

With *-o*, a new recorder continues a workdir of the same target and marks the
gap. *--service* and *--cgroup* do so only without *-d* or _COMMAND_.

*--label* tells the recording from others in a fleet. It is repeatable; *host*
and *service* are there by default.

# OVERHEAD

The closing summary says what the recording cost: the time of latmap's hooks,
interrupts and recorder, as a share of the target's CPU time, or of one CPU if
that is more. Past 32,000 samples a second in all, or to stay under
*--overhead*, the rate falls. Totals stay exact at any rate.

# EVENT FILTERS

*--event-filter* is the *--filter* of *perf-record*(1). It applies to every
tracepoint of the *-e* before it; given twice, both must match. Totals and
stacks then cover only the occurrences that match.

A filter compares fields with values, and joins comparisons with *&&*, *||*, *!*
and parentheses. Numbers take *==*, *!=*, *<*, *<=*, *>*, *>=* and *&*. Strings
stand in quotes, and take *==*, *!=* and *~*, which matches a glob. A string
argument of a system call needs *.ustring* after its name. Every tracepoint also
has *common_pid*, *comm* and *cpu*.

A filter is checked before recording, and the error for an unknown field lists
the real ones. To count one tracepoint under two filters, name it twice, each
time with its own */name=*_NAME_*/*.

# SIGNALS

INT, TERM, QUIT and HUP end the recording and leave a complete workdir. Under
*--snapshot*, USR2 saves a snapshot; _COMMAND_ finds the recorder's pid in
*LATMAP_PID*.

# EXIT STATUS

With a _COMMAND_, its own status, or 128 + N if signal N ended it; 126 or 127 if
it could not be run; 125 if latmap itself failed. Otherwise as in *latmap*(1).

# EXAMPLES

A running service, and a command from its start:

```
sudo latmap record -p 1234 -d 30s
latmap record -- make -j4
```

A program through all its deploys:

```
sudo latmap record --program /opt/shop/bin/shop --label region=eu -o shop.data
```

The stacks that write to standard error:

```
sudo latmap record -e syscalls:sys_enter_write --event-filter 'fd == 2' -p 1234
```

Write nothing until a thread stays busy for 100 ms:

```
sudo latmap record --service nginx --trigger-busy 100ms
```

# SEE ALSO

*latmap*(1), *latmap-doctor*(1), *latmap-render*(1)
