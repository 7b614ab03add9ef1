package capture

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

const (
	// keptOutputs is how many outputs stay, and headSize and tailSize how much of each.
	keptOutputs = 16
	headSize    = 8 << 10
	tailSize    = 24 << 10
)

const (
	// markStart, an id and a bell come before a command's output. With no id they come after it. A terminal
	// passes over a code that it does not know.
	markStart = "\x1b]6973;"
	maxMark   = 64
	// A full-screen program draws between these two, and what it draws is no output.
	fullScreenOn, fullScreenOff = "\x1b[?1049h", "\x1b[?1049l"
	fullScreenNote              = "[a full-screen program ran here; what it drew is left out]\n"
	pasteStart                  = "\x1b[200~"
)

// output is what one command wrote to the terminal, or both ends of it.
type output struct {
	ID         string
	Head, Tail []byte
	// Cut says that something is missing between the two.
	Cut bool
}

func (o *output) add(data []byte) {
	room := min(len(data), headSize-len(o.Head))
	o.Head, o.Tail = append(o.Head, data[:room]...), append(o.Tail, data[room:]...)
	// The tail may grow to twice its size, so that a flood is moved only once more.
	if len(o.Tail) > 2*tailSize {
		o.Tail, o.Cut = append(o.Tail[:0], o.Tail[len(o.Tail)-tailSize:]...), true
	}
}

// recorder cuts what a shell writes into the outputs of its commands. It is safe for concurrent use.
type recorder struct {
	// commandEnded is called at each mark of an end.
	commandEnded func()

	mu      sync.Mutex
	outputs []*output
	// current is the one that is being written, if any.
	current *output
	// partial is the start of a code that the last write cut off.
	partial    []byte
	fullScreen bool
	// midLine says that the user has begun a line, and private that it starts with a space.
	midLine, private bool
}

func newRecorder(commandEnded func()) *recorder { return &recorder{commandEnded: commandEnded} }

// noteKeys ends the recording at a line that starts with a space. The plugin leaves out such a command,
// but cannot see one that is typed ahead, or into ssh.
func (r *recorder) noteKeys(keys []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, key := range bytes.ReplaceAll(keys, []byte(pasteStart), nil) {
		const startsAnew = "\r\n\x03\x15" // Enter, Ctrl+C and Ctrl+U
		switch {
		case strings.IndexByte(startsAnew, key) >= 0:
			r.midLine, r.private = false, false
		case key == ' ' && !r.midLine && !r.fullScreen:
			r.midLine, r.private, r.current = true, true, nil
		default:
			r.midLine = true
		}
	}
}

func (r *recorder) noteOutput(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.partial) > 0 {
		data, r.partial = append(r.partial, data...), nil
	}
	for {
		text, rest, found := bytes.Cut(data, []byte{'\x1b'})
		r.keep(text)
		if !found {
			return
		}
		code := data[len(text):]
		size, complete := r.follow(code)
		if !complete {
			r.partial = slices.Clone(code)
			return
		}
		data = code[size:]
		if size == 0 {
			r.keep(code[:1])
			data = rest
		}
	}
}

func (r *recorder) keep(text []byte) {
	if r.current != nil && !r.fullScreen {
		r.current.add(text)
	}
}

// follow acts on the code at the start of data, and returns its size. That is 0 for one of no concern here.
func (r *recorder) follow(data []byte) (size int, complete bool) {
	for _, code := range [...]string{fullScreenOn, fullScreenOff, markStart} {
		if n := min(len(data), len(code)); string(data[:n]) != code[:n] {
			continue
		}
		if len(data) < len(code) {
			return 0, false
		}
		if code != markStart {
			if code == fullScreenOn {
				r.keep([]byte(fullScreenNote))
			}
			r.fullScreen = code == fullScreenOn
			return len(code), true
		}
		id, _, ended := bytes.Cut(data[len(code):min(len(data), maxMark)], []byte{'\a'})
		if !ended {
			return 0, len(data) >= maxMark
		}
		r.mark(string(id))
		return len(code) + len(id) + 1, true
	}
	return 0, true
}

func (r *recorder) mark(id string) {
	switch {
	case id == "":
		r.current, r.fullScreen = nil, false
		r.commandEnded()
	case r.private, slices.ContainsFunc(r.outputs, func(o *output) bool { return o.ID == id }):
	default:
		r.current = &output{ID: id}
		r.outputs = append(slices.Delete(r.outputs, 0, max(0, len(r.outputs)+1-keptOutputs)), r.current)
	}
}

// ended returns the outputs that no longer change, and whether that is all of them.
func (r *recorder) ended() (outputs []*output, all bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.outputs), func(o *output) bool { return o == r.current }), r.current == nil
}
