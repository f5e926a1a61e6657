latmap(1)

# NAME

latmap - show where a program's time went, on the CPU and off it

# SYNOPSIS

*latmap* _COMMAND_ [_OPTION_...]

*latmap* *--help* | *--version*

# DESCRIPTION

latmap keeps an exact account of each thread's time by state, and shares that
time out among stacks. One flame graph then shows work and waits side by side,
in milliseconds. What was not seen stands as *[no stack]*, *[lost]* or
*unknown*.

A recording is a directory, the _workdir_. It holds the names of its functions,
so it can be read on another machine.

# COMMANDS

*latmap-record*(1)
	Record a process, a command, a cgroup or the whole system.

*latmap-top*(1)
	Show where the time goes now, second by second.

*latmap-render*(1)
	Draw a recording as a flame graph.

*latmap-report*(1)
	Say what limits a service, and where its time goes.

*latmap-export*(1)
	Write the stacks of a recording for other tools.

*latmap-diff*(1)
	Compare two recordings, and fail a build that got slower.

*latmap-import*(1)
	Turn another tool's recording into a workdir.

*latmap-push*(1)
	Send a recording to ClickHouse or Pyroscope.

*latmap-doctor*(1)
	Show what this machine lets you record, and how to get the rest.

# STATES

*running*
	On a CPU.

*runnable*
	Preempted or woken, and waiting for a CPU.

*sleeping*
	In an interruptible wait: lock, socket, timer, pipe or child.

*io*
	In an uninterruptible wait that the kernel marks as I/O.

*blocked*
	In any other uninterruptible wait.

*stopped*
	Stopped by a signal or a debugger.

*unknown*
	In a state that the source cannot tell.

# VALUES

_TIME_ is like 250ms, 30s, 5m or 2h, or plain seconds. *--from* and *--to* also
take -5m, 10:30 or '2026-03-02 14:00'. _SIZE_ is like 100M or
2G. _REGEX_ is a POSIX extended regular expression.

# EXIT STATUS

0 is done, 1 failed, 2 wrong usage, 3 *--fail-over* exceeded, and 22 no data to
show. *latmap-record*(1) passes on the status of a command that it ran.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	The servers that *--debuginfod* asks. Without that flag, *--metrics* or the
	URL of a store, latmap touches no network.

*LATMAP_PASSWORD_FILE*, *LATMAP_PASSWORD*, *LATMAP_TENANT*, *SSL_CERT_FILE*
	For stores: see *latmap-push*(1).

*PERF_BUILDID_DIR*
	Where the binaries of a perf.data are kept, instead of ~/.debug.

*LATMAP_BPF_LOG*
	If set, the kernel's reason for refusing the BPF program is printed in full.

# EXAMPLES

```
sudo latmap record -p 1234 -d 30s
latmap render > latency.svg
latmap report
```

# SEE ALSO

*perf*(1), and the guide and reference pages in _share/doc/latmap/docs_ under
the prefix where latmap is installed.
