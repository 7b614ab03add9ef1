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
typeset -gA _efr_layers         # how often each hook of the line editor was wrapped

_efr_run() {
  emulate -L zsh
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
  local verb=$1 text=${_efr_text:-${(j: :)@[2,-1]}}
  if [[ -n $_efr_line && ! ( -o hist_ignore_space && $_efr_line == ' '* ) ]]; then
    builtin print -sr -- $_efr_line
  fi
  _efr_text= _efr_line=
  _efr_run $verb --prompt-file <(builtin print -rn -- $text)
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
    _efr_toggle
  fi
}
function ,new     { _efr_prompt new "$@" }
function ',!'     { _efr_prompt steer "$@" }
function ,mode    { _efr_choose mode "$@" }
function ,model   { _efr_choose model "$@" }
function ,effort  { _efr_choose effort "$@" }
function ,profile { _efr_choose profile "$@" }
function ,away    { _efr_run away "$@" }
function ,undo    { _efr_run undo "$@" }
function ,resume  { _efr_run resume "$@" }

# Accepting a line

_efr_line_finish() {
  emulate -L zsh -o extended_glob
  [[ $CONTEXT == start && -z $_efr_line ]] || return 0
  local -a match mbegin mend
  local command text
  if [[ $BUFFER == (#b)([[:space:]]#,(|new)[[:space:]]|[[:space:]]#,!)(*) ]]; then
    command=$match[1] text=$match[3]
  elif (( _efr_sticky )) && [[ $BUFFER != [[:space:]]#,(|new|mode|model|effort|profile|away|undo|resume)(|[[:space:]]*) ]]; then
    command=', ' text=$BUFFER
  fi
  [[ $text == *[^[:space:]]* ]] || return 0
  _efr_text=$text _efr_line=$command$text
  BUFFER=$command POSTDISPLAY=$text
  region_highlight=()
}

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

_efr_on_line_finish()     { _efr_earlier zle-line-finish; _efr_line_finish }
_efr_on_line_init()       { _efr_earlier zle-line-init; _efr_show_robot }
_efr_on_line_pre_redraw() { _efr_earlier zle-line-pre-redraw; _efr_show_robot }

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
  reply=(${reply%%$'\t'*})
}

_efr_complete_choice() {
  local -a reply
  (( CURRENT == 2 )) || [[ $PREFIX == -* ]] || return 1
  _efr_choices
  compadd -a reply
}

_efr_complete() {
  eval "$(_efr_run completion zsh)"
  _efr "$@"
}

# compinit may run after the plugin is loaded, or never.
_efr_offer_completion() {
  emulate -L zsh
  local -a commands=(,mode ,model ,effort ,profile ,away ,undo)
  if (( ! $+functions[compdef] )); then
    compctl -K _efr_choices $commands 2>/dev/null
    return 0
  fi
  compdef _efr_complete_choice $commands
  compdef _files , ,new ',!'
  (( $+_comps[efr] )) || compdef _efr_complete efr
}

# Setting up

_efr_wrap_hooks() {
  _efr_wrap line-finish
  if (( _efr_sticky )); then
    _efr_wrap line-init
    _efr_wrap line-pre-redraw
  fi
}

_efr_precmd() {
  emulate -L zsh
  _efr_text= _efr_line=
  _efr_wrap_hooks
  if (( ! _efr_ready )); then
    typeset -gi _efr_ready=1
    _efr_offer_completion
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
typeset -ga precmd_functions zshaddhistory_functions
precmd_functions+=(_efr_precmd)
zshaddhistory_functions+=(_efr_history)
_efr_wrap_hooks

[[ -n $_efr_key ]] || return 0
local keymap
for keymap in emacs viins vicmd; do
  # A copy of the keymap remembers the earlier binding without a subshell.
  bindkey -N _efr-$keymap $keymap
  zle -N _efr-key-$keymap _efr_key
  bindkey -M $keymap -- $_efr_key _efr-key-$keymap
done
