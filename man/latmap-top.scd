latmap-top(1)

# NAME

latmap-top - show where the time goes now, second by second

# SYNOPSIS

*latmap top* [_OPTION_...] [*--* _COMMAND_...]

# DESCRIPTION

Shows a target's requests and their p99, its time by state, its functions on the
CPU, its waits with their causes and wakers, and its threads. It takes the same
targets as *latmap-record*(1), and writes nothing until you ask. Into a pipe it
prints plain text. *NO_COLOR* turns colour off.

# KEYS

*Tab*, *Up*, *Down*
	Choose a table, and a row.

*Enter*
	Show a function's callers. *Esc* goes back.

*s*
	Sort the table by its next column.

*/*
	Keep the rows that match a regular expression.

*p*
	Pause the screen. Recording goes on.

*w*
	Save the last 30 s as the workdir _DIR_/snapshot-_N_.

*q*
	Quit.

# OPTIONS

; options

# EXAMPLES

```
sudo latmap top -p 1234
sudo latmap top -p 1234 -d 1m > minute.txt
```

# SEE ALSO

*latmap*(1), *latmap-record*(1), *latmap-report*(1)
