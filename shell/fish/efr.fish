# efr in fish: ", PROMPT", sticky mode and the comma commands.
# Load it with: efr init fish | source
#
# A prompt is never read by the shell. Enter puts its text in quotes first.

function _efr_run
    set -lx EFR_LINE_FILE $_efr_line_file
    if test -n "$_efr_program"; and not command -q efr
        command $_efr_program $argv
    else
        command efr $argv
    end
end

# The text goes through a private file, since anyone can read a process's arguments.
function _efr_prompt --argument-names verb
    _efr_stands_alone; or return
    set -l dir (command mktemp -d); or return
    printf %s "$argv[2..]" >$dir/prompt
    set -l flags --prompt-file $dir/prompt
    if test $verb != steer
        printf '%s\0' $_efr_recent >$dir/commands
        set -a flags --commands-file $dir/commands
        _efr_remember prompt '' ''
    end
    _efr_run (string split ' ' -- $verb) $flags
    set -l exited $status
    command rm -r $dir
    return $exited
end

# In a pasted block, a line that starts with a comma is more likely SQL than a prompt.
function _efr_stands_alone
    set -q _efr_block; or return 0
    echo 'efr: a line within a block is not sent; a prompt starts the line' >&2
    return 1
end

function _efr_choose
    _efr_run $argv; or return
    if set -q _efr_robot
        _efr_read_robot
    end
end

function ,
    if set -q argv[1]
        _efr_prompt send $argv
    else
        _efr_stands_alone; and _efr_toggle
    end
end
function ,,; _efr_prompt 'suggest --shell fish' $argv; end
function ,new; _efr_prompt new $argv; end
function ,!; _efr_prompt steer $argv; end
function ,mode; _efr_choose mode $argv; end
function ,model; _efr_choose model $argv; end
function ,effort; _efr_choose effort $argv; end
function ,profile; _efr_choose profile $argv; end
function ,away; _efr_run away $argv; end
function ,undo; _efr_run undo $argv; end
function ,rewind; _efr_run rewind $argv; end
function ,resume; _efr_run resume --pick $argv; end
function ,compact; _efr_run compact $argv; end
function ,help; _efr_run keys $argv; end

# Sticky mode is on while there is a robot.
function _efr_read_robot
    set -g _efr_robot (_efr_run tag 2>/dev/null | string match -r '.+') '🤖 '
end

function _efr_toggle
    if set -q _efr_robot
        set -e _efr_robot
        functions -e fish_prompt
        functions -c _efr_earlier_prompt fish_prompt
        functions -e _efr_earlier_prompt
        return 0
    end
    _efr_read_robot
    functions -c fish_prompt _efr_earlier_prompt
    function fish_prompt
        printf %s%s (_efr_earlier_prompt | string collect -a) "$_efr_robot"
    end
end

function _efr_accept
    set -l line (commandline | string collect)
    set -e _efr_block
    if set -q _efr_robot
        if string match -q '!*' -- $line
            set line (string sub -s 2 -- $line | string collect)
        else if not string match -qr '^\s*(,(,|new|!|mode|model|effort|profile|away|undo|rewind|resume|compact|help)?(\s|$)|$)' -- "$line"
            set line ", $line"
        end
    end
    set -l before
    set -l text
    # Before the prompt stands nothing, or commands on the same line whose quotes are closed.
    set -l commands '(?:[^\'"\\\\#\n]|\'[^\'\n]*\'|"[^"\n]*")*?[|;&][ \t]*'
    if string match -qr -- '(?s)^(?<before>(?:\s*|'$commands'),(?:,|new|!)?)\s+(?<text>.+)$' "$line"
        # A line from the history has its quotes already.
        if string match -qr '[^\w ./@-]' -- $text; and not string match -qr '(?s)^\'(?:[^\'\\\\]|\\\\.)*\'\z' -- $text
            set line "$before '"(string replace -ar '[\'\\\\]' '\\\\$0' -- $text | string collect)"'"
        end
        set -g _efr_is_prompt
    else if string match -qr '\S.*\n' -- "$line"
        set -g _efr_block
    end
    test "$line" = (commandline | string collect -a); or commandline -r -- $line
    commandline -f execute
end

# Notes what the user ran, with builtins alone.
function _efr_preexec --on-event fish_preexec --argument-names line
    set -g _efr_dir $PWD
    if set -q _efr_mark; and not set -q _efr_is_prompt; and not string match -qr '^[ ,]' -- $line
        set _efr_mark[2] (math $_efr_mark[2] + 1)
        printf '\e]6973;%s\a' "$_efr_mark" >/dev/tty
    end
end

function _efr_postexec --on-event fish_postexec --argument-names line
    set -l exited $status
    if set -q _efr_mark
        printf '\e]6973;\a' >/dev/tty
    end
    if set -q _efr_is_prompt; or string match -q ',*' -- $line
        set -e _efr_is_prompt
    else if string match -q ' *' -- $line
        # Such a line is private. Its empty record keeps its output from being read.
        _efr_remember $exited '' ''
    else
        _efr_remember "$exited:$_efr_mark" $_efr_dir $line
    end
end

function _efr_remember
    set -ga _efr_recent $argv
    if set -q _efr_recent[301]
        set -e _efr_recent[1..3]
    end
end

# Starts this shell again behind efr's relay, and ends with that one. If the relay cannot start or is
# killed, this shell goes on without a capture.
function _efr_capture
    if not status is-interactive; or not test -t 1; or set -q _efr_mark
        return 0
    end
    if not status stack-trace | string match -q '*during startup*'
        echo 'efr: the capture starts only with a new shell, from its start-up file' >&2
        return 0
    end
    # With cat, fish also waits for a relay that outlives efr capture.
    set -l said (_efr_run capture $fish_pid </dev/tty | command cat)
    switch "$said"
        case on
            set -g _efr_mark $fish_pid-(random) 0
        case ''
            true (_efr_run capture-reclaim)
        case '*'
            exec sh -c "exit $said"
    end
end

# Fills the line editor with what efr has left for it. The keys that were typed earlier must not run it,
# so they are dropped in the right prompt, the last thing that fish runs before it reads keys.
function _efr_look_for_line --on-event fish_postexec
    test -O "$_efr_line_file" -a ! -L "$_efr_line_file"; or return 0
    set -l line (string collect <$_efr_line_file)
    if set -q _efr_robot; and not string match -q ',*' -- $line
        set line "!$line"
    end
    commandline -r -- $line
    functions -q fish_right_prompt; and functions -c fish_right_prompt _efr_earlier_right_prompt
    function fish_right_prompt
        functions -e fish_right_prompt
        if functions -q _efr_earlier_right_prompt
            functions -c _efr_earlier_right_prompt fish_right_prompt
            functions -e _efr_earlier_right_prompt
            fish_right_prompt
        end
        _efr_run take-line $_efr_line_file </dev/tty >/dev/null
    end
end

function _efr_complete_prompt
    set -l word (commandline -ct)
    if string match -q '/*' -- $word; and test (count (commandline -opc)) = 1
        _efr_run commands --names 2>/dev/null | string replace -r '^' /
    end
    string match -q '@*' -- $word; and printf '@%s\n' (__fish_complete_path (string sub -s 2 -- $word))
end

if not set -q _efr_loaded
    set -g _efr_loaded
    if string match -qi full -- "$EFR_MODE"
        echo 'efr: EFR_MODE=full is ignored here; use ,mode full.' >&2
    else if test -n "$EFR_MODE"
        _efr_run mode -- $EFR_MODE >/dev/null
    end
    test -z "$EFR_MODEL"; or _efr_run model -- $EFR_MODEL >/dev/null
    test -z "$EFR_EFFORT"; or _efr_run effort -- $EFR_EFFORT >/dev/null

    if status is-interactive
        # The messages of a turn name commands such as efr undo, so those must work where efr is not on PATH.
        if not type -q efr
            function efr; _efr_run $argv; end
        end
        set -l dirs $XDG_RUNTIME_DIR $TMPDIR /tmp
        set -g _efr_line_file $dirs[1]/efr-line-$fish_pid-(random)(random)(random)
    end
    for verb in mode model effort profile away rewind resume
        complete -c ,$verb -f -k -a "(_efr_run __complete $verb '' 2>/dev/null | string match -v ':*')"
    end
    complete -c , -c ,, -c ,new -a '(_efr_complete_prompt)'
    # A line that was typed ahead ends in Ctrl+J.
    for mode in default insert
        bind -M $mode \r _efr_accept
        bind -M $mode \n _efr_accept
    end
end
