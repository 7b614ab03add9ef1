package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/proctree"
	"golang.org/x/sys/unix"
)

const (
	// lookEvery is how often a job is looked at while somebody waits for it.
	lookEvery = 20 * time.Millisecond
	// A job has come to rest when it has neither printed nor computed for so long: a short time if it shows
	// a prompt, and else long enough for most pauses of a program that is still at work.
	restAtPrompt, restElsewhere = 150 * time.Millisecond, 1500 * time.Millisecond
	// typePatience is how long a job may leave its terminal's buffer full.
	typePatience = 5 * time.Second
)

// Send types keys into a job, and describes it with what came of that, once it rests or ctx ends.
func (v Jobs) Send(ctx context.Context, id int, keys string) (Job, error) {
	j, err := v.find(id)
	if err != nil {
		return Job{}, err
	}
	// The Enter key sends a carriage return, and programs that read single keys take no other.
	if err := j.press(strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(keys)); err != nil {
		return Job{}, err
	}
	j.await(ctx, j.rests)
	return j.update(), nil
}

// Wait describes a job with its new output, once it has ended or waits for input, or ctx has ended.
func (v Jobs) Wait(ctx context.Context, id int) (Job, error) {
	j, err := v.find(id)
	if err != nil {
		return Job{}, err
	}
	j.await(ctx, j.waitsForInput)
	return j.update(), nil
}

// await returns when the job or ctx has ended, or when done holds for the time that the job has been idle.
func (j *job) await(ctx context.Context, done func(idle time.Duration) bool) {
	var worked uint64
	var printed int64
	for active := time.Now(); ; {
		select {
		case <-j.done:
			return
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		if nowWorked, nowPrinted := j.run.process.Worked(), j.run.output.size(); nowWorked != worked || nowPrinted != printed {
			worked, printed, active = nowWorked, nowPrinted, time.Now()
		}
		if done(time.Since(active)) {
			return
		}
	}
}

func (j *job) rests(idle time.Duration) bool { return idle > restElsewhere || j.waitsForInput(idle) }

func (j *job) waitsForInput(idle time.Duration) bool {
	if idle < restAtPrompt || j.run.screen == nil {
		return false
	}
	now, err := j.run.wiring.terminal.look()
	if err != nil || now.unread {
		return false
	}
	// A program that polls its terminal shows only by reading single keys behind a prompt.
	return now.reading || (!now.lines && !strings.HasSuffix(clean([]byte(now.recent)), "\n"))
}

// update describes a job with only what it has printed since the model last heard of it, or with its screen.
func (j *job) update() Job {
	info := j.describe()
	info.Activity = "shows no prompt"
	if j.waitsForInput(restAtPrompt) {
		info.Activity = "waits for input"
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	info.Output, j.heard = j.run.output.since(j.heard, true)
	j.info.EndHeard = !info.Ended.IsZero()
	return j.withHints(j.withScreen(info))
}

// withScreen puts a job's screen in place of its output, if the program draws.
func (j *job) withScreen(info Job) Job {
	if j.run.screen == nil || !info.Ended.IsZero() {
		return info
	}
	mode, err := j.run.wiring.terminal.mode()
	if text, draws := j.run.screen.look(err == nil && mode.Lflag&unix.ICANON == 0); draws {
		info.Output = "[its screen]\n" + text
	}
	return info
}

// erased matches a key with the Backspace that takes it back.
var erased = regexp.MustCompile("[^\x7f\b\r\n][\x7f\b]")

// AsTyped returns the lines that keys would make together with those typed before them, and the directory
// of the program that would read them.
func (v Jobs) AsTyped(id int, keys string) (lines, dir string, _ error) {
	j, err := v.find(id)
	if err != nil {
		return "", "", err
	}
	if err := j.takesKeys(); err != nil {
		return "", "", err
	}
	j.mu.Lock()
	lines, dir = strings.ReplaceAll(j.typed+keys, "\r", "\n"), j.info.Dir
	j.mu.Unlock()
	for range 100 { // more in a row are a key that is held down
		lines = erased.ReplaceAllString(lines, "")
	}
	// The directory in which the job started stands in where its program's cannot be read.
	_ = control(j.run.wiring.terminal.master, func(fd int) error {
		group, _ := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		now, err := os.Readlink(proctree.File(group, "cwd"))
		dir = cmp.Or(now, dir)
		return err
	})
	return lines, dir, nil
}

func (j *job) takesKeys() error {
	switch {
	case j.ended():
		return fmt.Errorf("job %d has ended", j.id)
	case j.run.screen == nil:
		return fmt.Errorf("job %d began as a call with no input, so it takes none; only a call with background does", j.id)
	}
	return nil
}

func (j *job) press(keys string) error {
	if err := j.takesKeys(); err != nil {
		return err
	}
	j.mu.Lock()
	j.typed += keys
	j.typed = j.typed[strings.LastIndexAny(j.typed, "\r\n\x03\x15")+1:] // Ctrl+C and Ctrl+U drop the line
	j.mu.Unlock()
	master := j.run.wiring.terminal.master
	_ = master.SetWriteDeadline(time.Now().Add(typePatience)) // it fails only once the file is closed, as the write then does
	n, err := master.WriteString(j.run.screen.encode(keys))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("job %d does not read its input; %d of %d bytes were typed", j.id, n, len(keys))
	}
	return err
}

// Console is a person's seat at a job's terminal.
type Console struct{ job *job }

// Console returns the terminal of a job that runs.
func (v Jobs) Console(id int) (Console, error) {
	j, err := v.find(id)
	if err != nil {
		return Console{}, err
	}
	return Console{j}, j.takesKeys()
}

// Press types keys.
func (c Console) Press(keys string) error { return c.job.press(keys) }

// Resize gives the job's terminal a size, within bounds that keep its screen small.
func (c Console) Resize(size Size) {
	const most = 500
	if size.Rows == 0 || size.Columns == 0 {
		return
	}
	size = Size{min(size.Rows, most), min(size.Columns, most)}
	c.job.run.screen.resize(size)
	_ = c.job.run.wiring.terminal.resize(size) // the job may just have ended
}

// AwaitRest returns once the job has dealt with what was typed.
func (c Console) AwaitRest(ctx context.Context) { c.job.await(ctx, c.job.rests) }

// Watch hands each new state of the screen to show. It ends with the last one when the job or ctx has ended.
func (c Console) Watch(ctx context.Context, show func(Frame) error) error {
	var shown Frame
	for printed := int64(-1); ; time.Sleep(lookEvery) {
		over := c.job.ended() || ctx.Err() != nil
		if now := c.job.run.output.size(); now != printed {
			printed = now
			if frame := c.job.run.screen.frame(); frame != shown {
				shown = frame
				if err := show(frame); err != nil {
					return err
				}
			}
		}
		if over {
			return nil
		}
	}
}

// terminalReplies types a terminal's answers into a call's pty. It drops those that the program has no room for.
type terminalReplies struct{ run *running }

func (a terminalReplies) Write(p []byte) (int, error) {
	_ = control(a.run.wiring.terminal.master, func(fd int) error {
		_, err := unix.Write(fd, p)
		return err
	})
	return len(p), nil
}
