# Runs one line for efr where the shell is not zsh. Descriptor 3 holds the preamble, and 4 takes the next
# state, without functions.
. /dev/fd/3
eval "$_efr_line" 3<&- 4>&-
{
  _efr_status=$?
  set +ex
  [ -z "$_efr_keep" ] || { printf '%s\0' "$PWD" && command -p env -0 && printf '\0end\0'; } >&4
} 2>/dev/null
exit "$_efr_status"
