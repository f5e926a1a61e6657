# Completion of latmap for bash.

_latmap() {
    local words kind prefix word line=${COMP_LINE:0:COMP_POINT}
    # COMP_WORDS is also split at = and :. Without -r, read keeps an escaped space in its word.
    # The x makes a word of an empty last one.
    # shellcheck disable=SC2162
    read -a words <<<"${line}x"
    words[-1]=${words[-1]%x}
    words[0]=${words[0]/#\~\//$HOME/}
    local current=${words[-1]} home
    home=$(realpath "${BASH_SOURCE[0]}")

    COMPREPLY=()
    {
        read -r kind prefix
        case $kind in
        files) compopt -o default ;;
        directories) compopt -o dirnames ;;
        programs)
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
            ;;
        words)
            # bash replaces only $2, the end of the word.
            while IFS=$'\t' read -r word _; do
                word=$prefix$word
                [[ $word != "$current"* ]] || COMPREPLY+=("${word:${#current}-${#2}}")
            done
            ;;
        esac
    } < <("${home%/*/*/*}/latmap/candidates" "${words[@]}")
}

complete -F _latmap latmap
