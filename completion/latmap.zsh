#compdef latmap
# Completion of latmap for zsh.

local candidates=${${(%):-%x}:A:h:h:h}/latmap/candidates
local -a lines=("${(@f)$($candidates ${(Q)words[1]/#\~\//$HOME/} "${(@Q)words[2,CURRENT]}")}")
local kind=${lines[1]%% *} finished=${lines[1]#* }
shift lines

compset -p $#finished
case $kind in
files) _files ;;
directories) _path_files -/ ;;
programs) _alternative 'commands:command:_command_names -e' 'files:file:_files -g "*(-*)"' ;;
words)
    lines=("${(@)${(@)lines//:/\\:}/$'\t'/:}")
    _describe latmap lines
    ;;
esac
