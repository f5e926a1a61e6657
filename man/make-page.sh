#!/usr/bin/env bash
# Makes a manual page. In latmap-COMMAND.scd, the line "; options" becomes the options that
# `latmap COMMAND --help` lists, so they are written down only once.
# Usage: make-page.sh SCDOC SOURCE PAGE [LATMAP]
set -euo pipefail
scdoc=$1 source=$2 page=$3 latmap=${4-}
command=${source##*/latmap-}
command=${command%.scd}

options() {
    if [[ -z $latmap ]]; then
        echo "*latmap $command --help* lists them."
        return
    fi
    # With these margins, argp gives each option and each heading one line.
    ARGP_HELP_FMT=opt-doc-col=50,rmargin=2000 "$(realpath "$latmap")" "$command" --help | sed -nE '
        /^Examples:/,$d
        s/[\\*_]/\\&/g
        s/^ ([^ ].*):$/## \1\n/p
        /^  +-/ {
            s/^ +((-., )?--[a-z-]+)([^ ]*) +(.*)/*\1*\3\n\t\4\n/
            s/^\*(-.), /*\1*, */
            s/^([^\n=]*=)([^]\n]+(\.\.\.\])?)/\1_\2_/
            p
        }'
}

while IFS= read -r line; do
    if [[ $line == '; options' ]]; then
        options
    else
        printf '%s\n' "$line"
    fi
done <"$source" | "$scdoc" >"$page"
