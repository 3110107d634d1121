# Bash completion for fxcc. It reads the command's help; what it leaves is completed as a file.
_fxcc() {
    local fxcc=$1 word=$2 previous=$3 choices=
    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$fxcc" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')"
    elif [[ $word == -* ]]; then
        choices=$("$fxcc" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -n 's/^  \(-[a-z], \)\{0,1\}\(--[a-z-]*\).*/\2/p')
    elif [[ $previous == --device || $previous == --emit ]]; then
        # Without a value, the command says which it takes.
        choices=$("$fxcc" "${COMP_WORDS[1]}" "$previous" 2>&1 |
            sed -n 's/,//g; s/ or / /; s/.* needs //p')
    elif [[ $previous == --arch ]]; then
        choices="sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _fxcc fxcc
