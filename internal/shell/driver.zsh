# Runs one line for efr. Descriptor 3 holds the preamble, and 4 takes the next state.

# A trap waits for the running program, which so has time to clean up.
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM
TMPPREFIX=${TMPDIR:-/tmp}/zsh

# To a line written for bash these are ordinary names.
_efr_plain=(path cdpath fpath manpath module_path status argv options commands functions
  aliases parameters prompt history modules signals watch)
_efr_pipes='PIPESTATUS=("${pipestatus[@]}")'

# An error of the line starts with this function's name, and with a line number unless that is 0.
zsh() { builtin unfunction zsh; builtin local -h "${_efr_plain[@]}"; [[ $_efr_line != *PIPESTATUS* ]] || builtin trap "$_efr_pipes" DEBUG; builtin eval -- "$_efr_line"; }

_efr_save() {
  builtin emulate -L zsh
  builtin local -a _efr_state
  builtin local _efr_name
  # A venv's deactivate needs the two kinds of variable that activate does not export.
  for _efr_name in ${(k)parameters[(R)(scalar|integer)*-export*]} ${(k)parameters[(I)_OLD_VIRTUAL_P(ATH|YTHONHOME)]}; do
    _efr_state+=("$_efr_name=${${(P)_efr_name}%%$'\0'*}")
  done
  builtin unfunction -m '_efr_*'
  builtin print -rN -- "$PWD" "${_efr_state[@]}" '' "${(@kv)functions}" end
}

builtin eval -- "$(</dev/fd/3)"
zsh 3<&- 4>&-
{ _efr_status=$?; builtin set +ex; [[ -z $_efr_keep ]] || _efr_save >&4; } 2>&-
builtin exit $_efr_status
