# efr in bash: ", PROMPT", sticky mode and the comma commands.
# Load it with eval "$(efr init bash)".
#
# A prompt is never read by the shell. Enter puts its text in quotes first.

_efr_run() {
  local -x EFR_LINE_FILE=${_efr_line_file-}
  if [[ -n $_efr_program ]] && ! builtin type -P efr >/dev/null; then
    command "$_efr_program" "$@"
  else
    command efr "$@"
  fi
}

# The text goes through a pipe, since anyone can read a process's arguments.
_efr_prompt() {
  _efr_stands_alone || return
  local IFS=' ' verb=$1 recent=("${_efr_recent[@]}")
  shift
  if [[ $verb == steer ]]; then
    _efr_run steer --prompt-file <(builtin printf %s "$*")
    return
  fi
  _efr_remember prompt '' ''
  # shellcheck disable=SC2086 # a verb may have flags
  _efr_run $verb --prompt-file <(builtin printf %s "$*") --commands-file <(builtin printf '%s\0' "${recent[@]}")
}

# In a pasted block, a line that starts with a comma is more likely SQL than a prompt.
_efr_stands_alone() {
  [[ -n $_efr_block ]] || return 0
  builtin echo 'efr: a line within a block is not sent; a prompt starts the line' >&2
  return 1
}

_efr_choose() {
  _efr_run "$@" || return
  [[ -z $_efr_robot ]] || _efr_read_robot
}

function , {
  if (($#)); then
    _efr_prompt send "$@"
  elif ! _efr_stands_alone; then
    return 1
  elif [[ -n $_efr_robot ]]; then
    _efr_robot=
  else
    _efr_read_robot
  fi
}
function ,, { _efr_prompt 'suggest --shell bash' "$@"; }
function ,new { _efr_prompt new "$@"; }
function ,! { _efr_prompt steer "$@"; }
function ,mode { _efr_choose mode "$@"; }
function ,model { _efr_choose model "$@"; }
function ,effort { _efr_choose effort "$@"; }
function ,profile { _efr_choose profile "$@"; }
function ,away { _efr_run away "$@"; }
function ,undo { _efr_run undo "$@"; }
function ,rewind { _efr_run rewind "$@"; }
function ,resume { _efr_run resume --pick "$@"; }
function ,compact { _efr_run compact "$@"; }
function ,help { _efr_run keys "$@"; }

# Sticky mode is on while there is a robot.
_efr_read_robot() {
  local tag
  tag=$(_efr_run tag 2>/dev/null)
  # PS1 is expanded, so the tag keeps only characters that mean nothing there.
  _efr_robot="${tag//[^[:alnum:] ._:\/@+-]/?}${tag:+ }🤖 "
}

_efr_accept() {
  # Only the first line of a command can be a prompt; a later one may be in a here-document.
  if [[ -z $_efr_fresh ]]; then
    _efr_note_continuation
    return 0
  fi
  _efr_fresh='' _efr_number=${_efr_count@P}
  local line=$READLINE_LINE before text
  local verbs='^[[:space:]]*,(,|new|mode|model|effort|profile|away|undo|rewind|resume|compact|help)?([[:space:]]|$)'
  local alone='^([[:space:]]*,(,|new|!)?)[[:space:]]+(.*)$'
  local plain="[^'\"\\\\#,"$'\n'"]"
  local piped="^(($plain|[^|;&[:blank:]][[:blank:]]*,|'[^']*'|\"[^\"]*\")*[|;&][[:blank:]]*,(,|new)?)[[:blank:]]+(.*)\$"
  if [[ -n $_efr_robot && $line == '!'* ]]; then
    line=${line#!}
  elif [[ -n $_efr_robot && $line == *[^[:space:]]* && ! $line =~ $verbs && ! $line =~ $alone ]]; then
    line=", $line"
  fi

  if [[ $line =~ $alone ]]; then
    before=${BASH_REMATCH[1]} text=${BASH_REMATCH[3]}
  elif [[ $line =~ $piped ]]; then
    before=${BASH_REMATCH[1]} text=${BASH_REMATCH[4]}
  elif [[ $line == *[^[:space:]]* && $line != ,* ]]; then
    _efr_ran=("$PWD" '')
    _efr_note_text "$line"
    [[ $line != *$'\n'* ]] || _efr_block=1
    if [[ -n $_efr_mark && $line != ' '* ]]; then
      _efr_mark=${_efr_mark%.*}.$((${_efr_mark##*.} + 1))
      _efr_start=$'\e]6973;'$_efr_mark$'\a'
    fi
  fi
  # A line from the history has its quotes already.
  local quoted="^'[^']*'(\\\\''[^']*')*\$" quote="'\\''"
  if [[ ${text-} == *[^[:alnum:]\ ._/@-]* && ! $text =~ $quoted ]]; then
    line="$before '${text//\'/"$quote"}'"
  fi
  READLINE_LINE=$line READLINE_POINT=${#line}
}

# Adds a further line to the command that is being typed. Bash counts a command when it starts it, so a line
# that a running command reads, as with "read -e", comes under another number.
_efr_note_continuation() {
  if ((${#_efr_ran[@]})) && [[ ${_efr_count@P} == "$_efr_number" ]]; then
    _efr_note_text $'\n'"$READLINE_LINE"
  fi
}

# Notes text as bash will run it, so that efr sees the file that "cat !$" prints.
_efr_note_text() {
  local text=$1
  if [[ -o histexpand && ($text == *'!'* || $text == ^*) ]]; then
    text=$(builtin history -p -- "$text" 2>/dev/null) || text=$1
  fi
  _efr_ran[1]+=$text
}

# Runs first before each prompt, and notes what the user ran with builtins alone.
_efr_note_command() {
  local exited=$?
  if ((${#_efr_ran[@]})); then
    # A line that starts with a space is private. Its empty record keeps its output from being read.
    [[ ${_efr_ran[1]} != ' '* ]] || _efr_ran=('' '')
    _efr_remember "$exited:$_efr_mark" "${_efr_ran[@]}"
    [[ -z $_efr_mark ]] || builtin printf '\e]6973;\a' >/dev/tty
  fi
  _efr_ran=() _efr_block='' _efr_start='' _efr_fresh=1
  export EFR_HISTFILE=${HISTFILE-} # a secret, and seldom exported
  return "$exited"
}

_efr_remember() {
  _efr_recent+=("$@")
  ((${#_efr_recent[@]} <= 300)) || _efr_recent=("${_efr_recent[@]:3}")
}

# Starts this shell again behind efr's relay, and ends with that one. If the relay cannot start or is
# killed, this shell goes on without a capture.
_efr_capture() {
  [[ $- == *i* && -t 0 && -t 1 && -z ${BASH_EXECUTION_STRING-}$_efr_mark ]] || return 0
  if ((BASH_LINENO[-1] > 0)); then # a line that the user has typed led here
    builtin echo 'efr: the capture starts only with a new shell, from its start-up file' >&2
    return 0
  fi
  local said
  said=$(_efr_run capture $$)
  case $said in
  on) _efr_mark=$$-$RANDOM.0 ;;
  [0-9]*)
    unset HISTFILE # the other shell has saved its history, and run ~/.bash_logout
    builtin exec sh -c "exit $said"
    ;;
  *) : "$(_efr_run capture-reclaim)" ;;
  esac
}

# Runs last before each prompt, since a theme may set PS1 anew.
_efr_set_prompt() {
  # Nothing but a key can fill the line editor, so the prompt asks the terminal for its status, and the
  # answer is bound as a key. The question has a line of its own, which readline does not draw again.
  local ask='\[\e[5n\e[A\]\n'
  PS1=${PS1/"$ask"}
  PS1=${PS1%"$_efr_shown"}$_efr_robot _efr_shown=$_efr_robot
  # shellcheck disable=SC2016 # bash expands PS0 just before it runs a command
  if [[ -n $_efr_mark && ${PS0-} != *'$_efr_start'* ]] && builtin shopt -q promptvars; then
    PS0+='$_efr_start'
  fi
  [[ -O $_efr_line_file && ! -L $_efr_line_file ]] || return 0
  _efr_waiting=$(_efr_run take-line "$_efr_line_file")
  [[ -z $_efr_robot || $_efr_waiting == ,* ]] || _efr_waiting="!$_efr_waiting"
  PS1=$ask$PS1
}

# Every key that was typed earlier comes before the terminal's answer, so none can run the line.
_efr_take_line() {
  [[ -n $_efr_waiting ]] || return 0
  READLINE_LINE=$_efr_waiting READLINE_POINT=${#_efr_waiting} _efr_waiting=
}

_efr_complete_choice() {
  local choice
  COMPREPLY=()
  while IFS= builtin read -r choice; do
    [[ $choice != "$2"* || $choice == :* ]] || COMPREPLY+=("$choice")
  done < <(_efr_run __complete "${1#,}" "$2" 2>/dev/null)
  # A tab divides each word from what it means. That is for a list, and must not be inserted.
  local menu=37 insert_all=42
  if ((${#COMPREPLY[@]} > 1 && COMP_TYPE != menu && COMP_TYPE != insert_all)); then
    COMPREPLY=("${COMPREPLY[@]/$'\t'/  }")
  else
    COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
  fi
}

_efr_complete_prompt() {
  if ((COMP_CWORD == 1)) && [[ $2 == /* ]]; then
    builtin mapfile -t COMPREPLY < <(_efr_run commands --names 2>/dev/null | while read -r name; do
      [[ /$name != "$2"* ]] || builtin echo "/$name "
    done)
    ((${#COMPREPLY[@]} == 0)) || return 0
  fi
  # Bash may or may not count the @ as part of the word.
  local at=${2%%[^@]*}
  builtin mapfile -t COMPREPLY < <(builtin compgen -f -P "$at" -- "${2#@}")
}

_efr_load() {
  _efr_recent=() _efr_ran=() _efr_block='' _efr_fresh='' _efr_robot='' _efr_shown='' _efr_waiting='' _efr_line_file='' _efr_mark=''
  _efr_count='\#' # expanded as a prompt, this is the number of the command
  local first=${EFR_MODE-} keymap
  if [[ ${first,,} == full ]]; then
    builtin echo 'efr: EFR_MODE=full is ignored here; use ,mode full.' >&2
  elif [[ -n $first ]]; then
    _efr_run mode -- "$first" >/dev/null
  fi
  [[ -z ${EFR_MODEL-} ]] || _efr_run model -- "$EFR_MODEL" >/dev/null
  [[ -z ${EFR_EFFORT-} ]] || _efr_run effort -- "$EFR_EFFORT" >/dev/null
  [[ $- == *i* ]] || return 0

  # The messages of a turn name commands such as efr undo, so those must work where efr is not on PATH.
  builtin type efr &>/dev/null || function efr { _efr_run "$@"; }
  if [[ -o emacs || -o vi ]]; then
    _efr_line_file=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}/efr-line-$$-$RANDOM$RANDOM$RANDOM
  fi
  PROMPT_COMMAND=_efr_note_command$'\n'${PROMPT_COMMAND-}$'\n'_efr_set_prompt
  builtin complete -o nosort -F _efr_complete_choice ,mode ,model ,effort ,profile ,away ,undo ,rewind ,resume
  builtin complete -o nospace -F _efr_complete_prompt , ,, ,new ',!'
  # A line that was typed ahead ends in Ctrl+J.
  for keymap in emacs vi-insert vi-command; do
    builtin bind -m "$keymap" -x '"\C-x\C-]q": _efr_accept'
    builtin bind -m "$keymap" -x '"\e[0n": _efr_take_line'
    builtin bind -m "$keymap" -x '"\e[?0n": _efr_take_line' # as some terminals spell it
    builtin bind -m "$keymap" '"\C-x\C-]a": accept-line'
    builtin bind -m "$keymap" '"\C-m": "\C-x\C-]q\C-x\C-]a"'
    builtin bind -m "$keymap" '"\C-j": "\C-x\C-]q\C-x\C-]a"'
  done
}

[[ -n ${_efr_shown+loaded} ]] || _efr_load
