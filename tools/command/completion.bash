# Bash completion for ackline. It asks --help, so it always matches the installed command.
# shellcheck shell=bash

_ackline()
{
    local current=$2 previous=$3 command=("$1") help word words
    [[ $1 != \~/* ]] || command=("$HOME/${1#\~/}")
    help=$("${command[@]}" --help 2>/dev/null) || return
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $help == *$'\nCommands:\n'* ]] || break
        command+=("$word")
        help=$("${command[@]}" --help 2>/dev/null) || return
    done

    if [[ $help == *$'\nCommands:\n'* ]]; then
        words="$(sed -nE '/^Commands:$/,/^$/ s/^  ([a-z-]+) .*/\1/p' <<<"$help") --help"
        ((${#command[@]} > 1)) || words+=" --version"
    elif [[ $current == -* ]]; then
        words=$(sed -nE '/^Options:$/,$ s/^  (-., |    )(--[a-z0-9-]+) .*/\2/p' <<<"$help")
    else
        # A value that --help shows as a|b|c. Anything else completes as a file.
        words=$(awk -v option="$previous" '
            $1 == option "," { value = $3 } $1 == option { value = $2 } $2 == option { value = $3 }
            END { if (gsub(/\|/, " ", value)) print value }' <<<"${help#*$'\nOptions:\n'}")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ackline ackline
