#!/bin/bash
# Completes a latmap command line for bash, zsh and fish. Commands and flags come from --help.
# Usage: candidates LATMAP [WORD...] UNFINISHED_WORD
# The first line printed is "KIND PREFIX". PREFIX, such as --state=io, is the finished part of the
# last word. KIND says what may follow it: files, directories, programs, or words, which are then
# listed one a line, each perhaps with a tab and a description.

latmap=$1 command=$2 current=${!#} prefix=

# Lines of "SHORT|LONG|=VALUE|DESCRIPTION". With these margins, argp gives each option one line.
flags() {
    ARGP_HELP_FMT=opt-doc-col=50,rmargin=2000 "$latmap" "$command" --help 2>/dev/null |
        sed -nE 's/^  +((-.), )?(--[a-z-]+)([^ ]*) +/\2|\3|\4|/p'
}

# Sets `flag` to the long name of $1, and `value` to what it takes, such as =FILE or [=TIME].
look_up() {
    local short
    while IFS='|' read -r short flag value _; do
        [[ $1 == "${short:-$flag}" || $1 == "$flag" ]] && return
    done <<<"$known_flags"
    flag='' value=''
}

offer() {
    echo "$1 $prefix"
    (($# == 1)) || printf '%s\n' "${@:2}"
}

offer_processes() {
    local folder name
    offer words
    for folder in /proc/[0-9]*; do
        # A process chooses its own name, control characters and all.
        read -r name 2>/dev/null <"$folder/comm" &&
            printf '%s\t%s\n' "${folder#/proc/}" "${name//[^[:print:]]/?}"
    done
}

offer_services() {
    shopt -s nullglob
    local units=(/sys/fs/cgroup/system.slice/{,*.slice/}*.service)
    offer words "${units[@]##*/}"
}

offer_value() {
    [[ $value != *...* || $current != *,* ]] || prefix=${current%,*},
    case "$command $flag$value" in
    'render --format='*) offer words svg png pdf html ;;
    'report --format='*) offer words text json html pdf csv ;;
    'export --format='*) offer words json folded pprof speedscope trace ;;
    'diff --format='*) offer words svg png pdf text json ;;
    'record --state='*) offer words runnable sleeping io blocked stopped unknown ;;
    *--state=*) offer words running runnable sleeping io blocked stopped unknown ;;
    *--metrics=*) offer words 9464 ;;
    *--sched=*) offer words auto bpf tracepoints off ;;
    *--call-graph=*) offer words auto fp dwarf ;;
    *--by=*) offer words name thread process none ;;
    *--unit=*) offer words us ms ns samples ;;
    *--input-unit=*) offer words samples ns us ms s ;;
    *--slower-than=*) offer words p90 p99 p99.9 10ms 100ms ;;
    *--classify=*) offer words v8 ;;
    *--hide=*) offer words other interpreter entry-trampoline misattributed jit compiler ;;
    *--service=*) offer_services ;;
    *--label=*) offer words host= service= ;;
    *--user=*) offer words && compgen -u ;;
    'record --'*pid=* | 'top --pid='*) offer_processes ;;
    *--program=* | *=FILE) offer files ;;
    *=DIR | *=PATH) offer directories ;;
    *) offer words ;;
    esac
}

offer_flags() {
    offer words
    while IFS='|' read -r short flag _ description; do
        printf '%s\t%s\n' ${short:+"$short" "$description"} "$flag" "$description"
    done <<<"$known_flags"
}

offer_commands() {
    offer words
    if [[ $current == -* ]]; then
        printf '%s\n' --help --version
    else
        "$latmap" --help 2>/dev/null | sed -nE '/^Examples:/q; s/^  ([a-z]+) +/\1\t/p'
    fi
}

if (($# <= 2)); then
    offer_commands
    exit
fi

known_flags=$(flags)
awaits_value=false flags_ended=false
for word in "${@:3:$#-3}"; do
    if $awaits_value; then
        awaits_value=false
    elif [[ $word == -- ]] && ! $flags_ended; then
        flags_ended=true
    elif [[ $word == -* ]] && ! $flags_ended; then
        look_up "$word"
        [[ $value != =* ]] || awaits_value=true
    elif [[ $command == record || $command == top ]]; then
        # The rest of the line belongs to the recorded command.
        offer files
        exit
    fi
done

if $awaits_value; then
    offer_value
elif [[ $current == --*=* ]] && ! $flags_ended; then
    look_up "${current%%=*}"
    prefix=${current%%=*}=
    offer_value
elif [[ $current == -* || $command == doctor ]] && ! $flags_ended; then
    offer_flags
elif [[ $command == record || $command == top ]]; then
    offer programs
else
    offer files
fi
