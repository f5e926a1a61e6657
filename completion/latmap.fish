# Completion of latmap for fish.

function __latmap_complete
    set -l candidates (string replace -r '(/[^/]+){3}$' /latmap/candidates (realpath (status filename)))
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    set words[1] (string replace -r '^~/' $HOME/ -- $words[1])

    set -l lines ($candidates $words "$current")
    set -l answer (string split --max 1 ' ' -- $lines[1])
    set -l prefix "$answer[2]"
    set -l rest (string sub --start (math (string length -- "$prefix") + 1) -- "$current")
    switch $answer[1]
        case files
            # fish completes files for a command that it does not know.
            set lines (complete --do-complete "__latmap_any_file $rest")
        case directories
            set lines (__fish_complete_directories "$rest" '')
        case programs
            set lines (complete --do-complete "$rest")
        case '*'
            set --erase lines[1]
    end
    string join \n -- $prefix$lines
end

complete --command latmap --no-files --arguments '(__latmap_complete)'
