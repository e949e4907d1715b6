# shellcheck shell=bash
# Bash completion for rectool. It reads --help, so it knows exactly what the installed version does.

_rectool() {
  local word=$2 previous=$3 choices
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$1" --help 2>/dev/null | sed -nE 's/^  ([a-z][a-z0-9-]*)  +[A-Z].*/\1/p')"
  else
    local options
    options=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -E '^ {1,10}-')
    if [[ $word == -* ]]; then
      choices=$(grep -oE '^ +(-[-_a-z]+, *)*-[-_a-z]+' <<<"$options" | grep -oE -- '--[-_a-z]+' | grep -v _)
    elif [[ $previous =~ ^--[-a-z]+$ ]]; then
      choices=$(sed -n "s/^ *$previous [^{ ]*{\([^}]*\)}.*/\1/p" <<<"$options" | tr , ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

# Where it has no suggestion, bash offers file names.
complete -o default -F _rectool rectool
