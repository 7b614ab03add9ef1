# efr in zsh: ", PROMPT", sticky mode and the comma commands.
# Load it with eval "$(efr init zsh)", or through efr.plugin.zsh.
#
# A prompt is never parsed by the shell. When a line is accepted, its text is
# taken out of the buffer and only shown, and zsh runs the bare command.
# A substitution is parsed again each time it runs, so it needs no_aliases.

typeset -g _efr_program
typeset -gi _efr_sticky
typeset -g _efr_text _efr_line  # the accepted prompt, and its line for the history
typeset -g _efr_tag _efr_shown  # this terminal's choices, and what PROMPT has gained
typeset -g _efr_before_paste    # what stands left of a paste
typeset -gi _efr_block          # the accepted line is a block of several, and no prompt
typeset -gi _efr_titled         # a turn may have changed the terminal's title
typeset -g _efr_mark            # under a capture, the id of the last command's output
typeset -ga _efr_ran            # directory and line of the command that runs
typeset -ga _efr_recent         # status, directory and line of each of the last commands and prompts
typeset -ga _efr_described      # the words to complete, each with what it means
typeset -gA _efr_layers         # how often each hook of the line editor was wrapped

typeset -g _efr_line_file       # where efr leaves a line for the line editor

_efr_run() {
  emulate -L zsh
  local -x EFR_LINE_FILE=$_efr_line_file
  if [[ -n $_efr_program ]] && ! whence -p efr >/dev/null; then
    command $_efr_program "$@"
  else
    command efr "$@"
  fi
}

# Runs an efr command on the accepted prompt, or else on the arguments. The
# text goes through a pipe, since anyone can read a process's arguments.
_efr_prompt() {
  emulate -L zsh -o no_aliases
  _efr_stands_alone || return
  local verb=$1 text=${_efr_text:-${(j: :)@[2,-1]}}
  _efr_save_line
  if [[ $verb == steer ]]; then
    _efr_run steer --prompt-file <(builtin print -rn -- $text)
    return
  fi
  if [[ -o interactive && -t 1 && -z $NO_COLOR && $TERM != dumb ]]; then
    builtin print -n '\e[22;2t'  # keeps the title, until the next line is accepted
    _efr_titled=1
  fi
  local -a recent=("${_efr_recent[@]}")
  _efr_remember prompt '' ''
  _efr_run ${=verb} --prompt-file <(builtin print -rn -- $text) --commands-file <(builtin print -rNn -- "${recent[@]}")
}

# In a pasted block, a line that starts with a comma is more likely SQL than a prompt.
_efr_stands_alone() {
  (( _efr_block )) || return 0
  builtin print -ru2 -- 'efr: a line within a block is not sent; a prompt starts the line'
  return 1
}

_efr_save_line() {
  if [[ -n $_efr_line && ! ( -o hist_ignore_space && $_efr_line == ' '* ) ]]; then
    builtin print -sr -- $_efr_line
  fi
  _efr_text= _efr_line=
}

_efr_choose() {
  emulate -L zsh
  _efr_run "$@" || return
  (( ! _efr_sticky )) || _efr_read_tag
}

function , {
  emulate -L zsh
  if (( $# || $#_efr_text )); then
    _efr_prompt send "$@"
  else
    _efr_stands_alone && _efr_toggle
  fi
}
function ,,       { _efr_prompt 'suggest --shell zsh' "$@" }
function ,new     { _efr_prompt new "$@" }
function ',!'     { _efr_prompt steer "$@" }
function ,mode    { _efr_choose mode "$@" }
function ,model   { _efr_choose model "$@" }
function ,effort  { _efr_choose effort "$@" }
function ,profile { _efr_choose profile "$@" }
function ,away    { _efr_run away "$@" }
function ,undo    { _efr_run undo "$@" }
function ,rewind  { _efr_run rewind "$@" }
function ,resume  { _efr_run resume --pick "$@" }
function ,compact { _efr_run compact "$@" }
function ,help    { _efr_run keys "$@" }

# What the user ran. Only builtins are used, so that a command costs nothing more.

_efr_preexec() {
  emulate -L zsh
  _efr_ran=()
  [[ -n $_efr_line || $1 == ,* ]] && return 0
  _efr_ran=("$PWD" "$1")
  [[ -n $_efr_mark && $1 != ' '* ]] || return 0
  _efr_mark=${_efr_mark%.*}.$(( ${_efr_mark##*.} + 1 ))
  builtin print -n "\e]6973;$_efr_mark\a" >$TTY
}

_efr_note_command() {
  (( $#_efr_ran )) || return 0
  [[ -z $_efr_mark ]] || builtin print -n '\e]6973;\a' >$TTY
  # A line that starts with a space is private. Its empty record keeps its output from being read.
  [[ $_efr_ran[2] == ' '* ]] && _efr_ran=('' '')
  _efr_remember $1:$_efr_mark "${_efr_ran[@]}"
  _efr_ran=()
}

_efr_remember() {
  _efr_recent+=("$@")
  (( $#_efr_recent <= 300 )) || shift 3 _efr_recent
}

# Starts this shell again behind efr's relay, and ends with that one. If the
# relay cannot start or is killed, this shell goes on without a capture.
_efr_capture() {
  emulate -L zsh -o no_aliases
  [[ -o interactive && -t 0 && -t 1 && -z $ZSH_EXECUTION_STRING$ZSH_SCRIPT$_efr_mark ]] || return 0
  if [[ $zsh_eval_context[1] != file ]]; then
    builtin print -ru2 -- 'efr: the capture starts only with a new shell, from its start-up file'
    return 0
  fi
  local said=$(_efr_run capture $$)
  case $said in
    on) _efr_mark=$$-$RANDOM.0 ;;
    <->) unset HISTFILE; builtin exec sh -c "exit $said" ;;  # the other shell has saved its history, and run .zlogout
    *) : $(_efr_run capture-reclaim) ;;
  esac
}

# Accepting a line

# Succeeds if a line holds a prompt, and sets command to all before its text.
_efr_find_prompt() {
  emulate -L zsh -o extended_glob
  local -a match mbegin mend words
  local line=$1 rest=$1
  command=
  if [[ $line == (#b)([[:space:]]#,(|,|new)[[:space:]]|[[:space:]]#,!)* ]]; then
    command=$match[1]
    return 0
  elif [[ $line == [[:space:]]#,(|,|new|mode|model|effort|profile|away|undo|rewind|resume|compact|help)(|[[:space:]]*) ]]; then
    :
  elif (( _efr_sticky )) && [[ $line != '!'* ]]; then
    return 0
  fi
  # As in "tail log | , why?". Zsh's own lexer says whether the comma is a command.
  while [[ $rest == *[\|\;\&][[:blank:]]#,(|,|new)[[:blank:]]* ]]; do
    rest=${rest#*[\|\;\&][[:blank:]]#,(|,|new)[[:blank:]]}
    command=${line[1,$#line-$#rest]}
    words=(${(Z+C+)command})
    [[ $command != *$'\n'* && $words[-1] == ,(|,|new) && $words[-2] == (\||\|\&|\|\||\&\&|\;) ]] && return 0
  done
  return 1
}

_efr_line_finish() {
  emulate -L zsh
  if (( _efr_titled )); then
    builtin print -n '\e[23;2t' >$TTY
    _efr_titled=0
  fi
  [[ $CONTEXT == start && -z $_efr_line ]] || return 0
  local command text line=$BUFFER
  if _efr_find_prompt "$line"; then
    text=${line[$#command+1,-1]}
  elif [[ $line == *[^[:space:]]*$'\n'* ]]; then
    _efr_block=1
  fi
  if (( _efr_sticky )) && [[ $line == '!'* ]]; then
    BUFFER=${line#!} command=${command#!}
  fi
  [[ $text == *[^[:space:]]* ]] || return 0
  : ${command:=, }
  _efr_text=$text _efr_line=$command$text
  BUFFER=$command POSTDISPLAY=$text
  region_highlight=()
}

# url-quote-magic asks which characters of a URL to quote. In a prompt, none.
_efr_url_style() {
  local command
  if _efr_find_prompt "${PASTED+$_efr_before_paste}$BUFFER"; then
    reply=('')
  else
    zstyle -a :url-quote-magic: $1 reply
  fi
}

# bracketed-paste-magic empties the line while it types what is PASTED.
_efr_note_paste() { _efr_before_paste=$LBUFFER }

# Keeps the bare command out of the history; _efr_prompt adds the whole line.
_efr_history() { [[ -z ${_efr_line-} ]] }

# Puts our handler around a hook of the line editor, unless it is there. This is
# checked before each prompt: if a later "zle -N zle-line-finish" dropped the
# handler, a prompt would run as a command.
_efr_wrap() {
  emulate -L zsh
  local hook=zle-$1 handler=_efr_on_${1//-/_}
  [[ $widgets[$hook] == user:$handler ]] && return
  (( $+widgets[$hook] )) && zle -A $hook _efr-$hook-$(( ++_efr_layers[$hook] ))
  zle -N $hook $handler
}

# Runs what a hook was before, under the user's options. That may be another
# plugin's wrapper around our handler, so each nested call goes one layer back.
_efr_earlier() {
  local -i _efr_depth=$(( ${_efr_depth:-0} + 1 ))
  local -i layer=$(( ${_efr_layers[$1]:-0} - _efr_depth + 1 ))
  (( layer < 1 )) || zle "_efr-$1-$layer" || :
}

# Only the outermost call takes the line, since a second look at a !CMD would find a prompt.
_efr_on_line_finish()     { _efr_earlier zle-line-finish; (( ${_efr_depth:-0} )) || _efr_line_finish }
_efr_on_line_init()       { _efr_earlier zle-line-init; _efr_take_line; _efr_show_robot }
_efr_on_line_pre_redraw() { _efr_earlier zle-line-pre-redraw; _efr_show_robot }

# Fills the line editor with what efr has left for it. This happens when the
# prompt is on the screen, so that no key which was typed earlier can run it.
_efr_take_line() {
  emulate -L zsh -o no_aliases
  [[ $CONTEXT == start && -O $_efr_line_file && ! -L $_efr_line_file ]] || return 0
  BUFFER=$(_efr_run take-line $_efr_line_file <$TTY)
  (( _efr_sticky )) && [[ $BUFFER == [^,]* ]] && BUFFER="!$BUFFER"
  CURSOR=$#BUFFER
}

# Sticky mode

_efr_toggle() {
  emulate -L zsh
  if (( _efr_sticky )); then
    _efr_sticky=0
    PROMPT=${PROMPT/"$_efr_shown"} _efr_shown=
    unset ZSH_HIGHLIGHT_MAXLENGTH
    [[ -z $_efr_highlight ]] || typeset -g ZSH_HIGHLIGHT_MAXLENGTH=$_efr_highlight
  elif [[ -o interactive && -o zle ]]; then
    _efr_sticky=1
    # zsh-syntax-highlighting would paint each prompt as a wrong command.
    typeset -g _efr_highlight=$ZSH_HIGHLIGHT_MAXLENGTH ZSH_HIGHLIGHT_MAXLENGTH=0
    _efr_read_tag
    _efr_wrap_hooks
  else
    builtin print -ru2 -- 'efr: sticky mode needs the line editor; type ", PROMPT"'
    return 1
  fi
}

_efr_read_tag() {
  emulate -L zsh -o no_aliases
  # PROMPT is expanded, so the tag keeps only characters that mean nothing there.
  _efr_tag=${"$(_efr_run tag 2>/dev/null)"//[^[:alnum:] ._:\/@+-]/?}
}

# A theme may set PROMPT anew at any time, so this runs before each redraw.
_efr_show_robot() {
  _efr_add_robot || zle .reset-prompt
}

# Succeeds if there was nothing to do.
_efr_add_robot() {
  emulate -L zsh
  (( _efr_sticky )) && [[ $CONTEXT == start ]] || return 0
  local robot='🤖 '
  if [[ -n $_efr_tag && -n $NO_COLOR ]]; then
    robot="$_efr_tag $robot"
  elif [[ -n $_efr_tag ]]; then
    robot=$'%{\e[2m%}'$_efr_tag$'%{\e[22m%} '$robot
  fi
  [[ $robot == "$_efr_shown" && $PROMPT == *"$robot"* ]] && return 0
  PROMPT=${PROMPT/"$_efr_shown"}$robot _efr_shown=$robot
  return 1
}

# The key toggles on an empty line. On any other it does what it did before, if
# that was anything.
_efr_key() {
  local REPLY=
  [[ -z $BUFFER ]] || _efr_earlier_binding "${WIDGET#_efr-key-}"
  case $REPLY in
    ''|undefined-key|self-insert) _efr_toggle; _efr_add_robot || :; zle .reset-prompt ;;
    \"*) zle -U -- "${(g:ec:)${(Q)REPLY}}" ;;
    *) zle "$REPLY" -w ;;
  esac
}

_efr_earlier_binding() {
  emulate -L zsh -o no_aliases
  REPLY=${${(z)"$(bindkey -M _efr-$1 -- $_efr_key)"}[2]}
}

# Completion

_efr_choices() {
  emulate -L zsh -o no_aliases
  local -a words
  [[ -n $compstate ]] || read -cA words
  reply=(${${(f)"$(_efr_run __complete ${${service:-$words[1]}#,} "${PREFIX-$1}" 2>/dev/null)"}:#:*})
  _efr_described=(${reply/$'\t'/  })
  reply=(${reply%%$'\t'*})
}

_efr_complete_choice() {
  local -a reply _efr_described
  (( CURRENT == 2 )) || [[ $PREFIX == -* ]] || return 1
  _efr_choices
  if [[ $_efr_described == "$reply" ]]; then
    compadd -a reply
  else
    compadd -V described -l -d _efr_described -a reply
  fi
}

_efr_prompt_commands() {
  emulate -L zsh -o no_aliases
  reply=(/${^${(f)"$(_efr_run commands --names 2>/dev/null)"}:#})
}

# Runs before every completion, and takes only an @ in a prompt and a / at its start.
_efr_complete_first() {
  local command
  local -a reply
  if [[ $PREFIX == (|*' ')@[^\ ]# ]] && _efr_find_prompt "$BUFFER"; then
    compset -P '(|* )@'
    _compskip=all
    _files
  elif _efr_find_prompt "$BUFFER" && [[ ${BUFFER#$command} == /[^/\ ]# ]] && _efr_prompt_commands && compadd -a reply; then
    _compskip=all
  else
    eval ${_efr_earlier_first:-false}
  fi
}

_efr_complete() {
  eval "$(_efr_run completion zsh)"
  _efr "$@"
}

# compinit may run after the plugin is loaded, or never.
_efr_offer_completion() {
  emulate -L zsh
  local -a commands=(,mode ,model ,effort ,profile ,away ,undo ,rewind ,resume)
  if (( ! $+functions[compdef] )); then
    compctl -K _efr_choices $commands 2>/dev/null
    compctl -f -x 's[@]' -f - 'p[1] S[/]' -f -K _efr_prompt_commands -- , ,, ,new ',!' 2>/dev/null
    return 0
  fi
  typeset -g _efr_earlier_first=$_comps[-first-]
  compdef _efr_complete_first -first-
  compdef _efr_complete_choice $commands
  compdef _files , ,, ,new ',!'
  (( $+_comps[efr] )) || compdef _efr_complete efr
}

# Setting up

_efr_wrap_hooks() {
  _efr_wrap line-finish
  if (( _efr_sticky )) || [[ -O $_efr_line_file ]]; then
    _efr_wrap line-init
  fi
  (( ! _efr_sticky )) || _efr_wrap line-pre-redraw
}

_efr_precmd() {
  local -i exited=$?
  emulate -L zsh
  _efr_note_command $exited
  _efr_save_line  # of a prompt that never ran, as after "false &&"
  _efr_block=0
  export EFR_HISTFILE=${HISTFILE:+${HISTFILE:a}}  # a secret, and seldom exported
  _efr_wrap_hooks
  if (( ! _efr_ready )); then
    typeset -gi _efr_ready=1
    _efr_offer_completion
    local -a hooks
    zstyle -a :bracketed-paste-magic paste-init hooks
    zstyle :bracketed-paste-magic paste-init $hooks _efr_note_paste
  fi
}

(( $+_efr_key )) && return 0  # loaded before: the choices and bindings stand
typeset -g _efr_key=${EFR_STICKY_KEY-'^@'}

if [[ ${(L)EFR_MODE} == full ]]; then
  builtin print -ru2 -- 'efr: EFR_MODE=full is ignored here; use ,mode full.'
elif [[ -n $EFR_MODE ]]; then
  _efr_run mode -- $EFR_MODE >/dev/null
fi
[[ -z $EFR_MODEL ]] || _efr_run model -- $EFR_MODEL >/dev/null
[[ -z $EFR_EFFORT ]] || _efr_run effort -- $EFR_EFFORT >/dev/null

[[ -o interactive ]] || return 0
# The messages of a turn name commands such as efr undo, so those must work where efr is not on PATH.
whence efr >/dev/null || function efr { _efr_run "$@" }
[[ -o zle ]] && _efr_line_file=${XDG_RUNTIME_DIR:-${TMPDIR:-/tmp}}/efr-line-$$-$RANDOM$RANDOM$RANDOM
typeset -ga preexec_functions precmd_functions zshaddhistory_functions
preexec_functions+=(_efr_preexec)
precmd_functions+=(_efr_precmd)
zshaddhistory_functions+=(_efr_history)
_efr_wrap_hooks
zstyle -e ':url-quote-magic:[a-z]*' url-metas '_efr_url_style url-metas'
zstyle -e ':url-quote-magic:[a-z]*' url-seps '_efr_url_style url-seps'

[[ -n $_efr_key ]] || return 0
local keymap
for keymap in emacs viins vicmd; do
  # A copy of the keymap remembers the earlier binding without a subshell.
  bindkey -N _efr-$keymap $keymap
  zle -N _efr-key-$keymap _efr_key
  bindkey -M $keymap -- $_efr_key _efr-key-$keymap
done
