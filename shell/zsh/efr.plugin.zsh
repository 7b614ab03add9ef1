# The file for plugin managers. It loads efr.zsh with zsh's own options and no
# aliases; yours return when the function does.
() { \builtin \emulate '-L' 'zsh' '-o' 'no_aliases'; \builtin \source "${1:A:h}/efr.zsh"; } "${(%):-%x}"
