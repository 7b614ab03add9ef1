package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/efr-dev/efr/internal/sandbox"
)

// Limits bound one run. Both must be above zero.
type Limits struct {
	Time time.Duration
	// Bytes is the most standard output that is read. A program that prints more is killed.
	Bytes int64
}

// Errors for a program that passed one of its [Limits]. The [Output] holds what it printed until then.
var (
	ErrTimeout = errors.New("timed out")
	ErrFlood   = errors.New("printed too much")
)

// Output is what a program printed, and how it ended.
type Output struct {
	Stdout []byte
	// Stderr is the end of the standard error.
	Stderr string
	sandbox.Exit
}

// Starter starts a program on three standard streams, and kills it when ctx ends.
type Starter func(ctx context.Context, files []*os.File) (*sandbox.Process, error)

// Capture runs a program to its end. A status other than 0 is no error.
func Capture(ctx context.Context, input []byte, limits Limits, start Starter) (Output, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	timer := time.AfterFunc(limits.Time, func() { stop(fmt.Errorf("%w after %s", ErrTimeout, limits.Time)) })
	defer timer.Stop()

	running, err := Open(ctx, start)
	if err != nil {
		return Output{}, err
	}
	defer running.Close()
	// A stream that was handed to a process outside the tree would stay open after the kill.
	defer context.AfterFunc(ctx, running.Close)()
	go func() {
		_, _ = running.Stdin.Write(input) // a program need not read its input
		running.Stdin.Close()
	}()

	var output Output
	output.Stdout, err = io.ReadAll(io.LimitReader(running.Stdout, limits.Bytes+1))
	if int64(len(output.Stdout)) > limits.Bytes {
		output.Stdout = output.Stdout[:limits.Bytes]
		stop(fmt.Errorf("%w: more than %d bytes", ErrFlood, limits.Bytes))
	}
	exit, waitErr := running.Wait()
	output.Exit, output.Stderr = exit, running.Stderr()
	if ctx.Err() != nil {
		return output, context.Cause(ctx)
	}
	return output, errors.Join(err, waitErr)
}

// Running is a started program with efr's ends of its streams.
type Running struct {
	*sandbox.Process
	Stdin, Stdout *os.File

	stderr  *os.File
	drained sync.WaitGroup
	tail    []byte
}

// Open starts a program on pipes. The caller closes it.
func Open(ctx context.Context, start Starter) (*Running, error) {
	var ours, theirs []*os.File
	defer func() { closeAll(theirs) }()
	for stream := range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeAll(ours)
			return nil, err
		}
		if stream == 0 {
			reader, writer = writer, reader
		}
		ours, theirs = append(ours, reader), append(theirs, writer)
	}
	process, err := start(ctx, theirs)
	if err != nil {
		closeAll(ours)
		return nil, err
	}
	r := &Running{Process: process, Stdin: ours[0], Stdout: ours[1], stderr: ours[2]}
	r.drained.Go(r.drain)
	return r, nil
}

func (r *Running) drain() {
	const keep = 2048
	chunk := make([]byte, 32<<10)
	for {
		n, err := r.stderr.Read(chunk)
		r.tail = append(r.tail, chunk[max(0, n-keep):n]...)
		r.tail = r.tail[max(0, len(r.tail)-keep):]
		if err != nil {
			return
		}
	}
}

// Stderr returns the end of the standard error, once the program has ended.
func (r *Running) Stderr() string {
	r.drained.Wait()
	return strings.ToValidUTF8(strings.TrimSpace(string(r.tail)), "\uFFFD")
}

// Close ends the program's whole tree.
func (r *Running) Close() {
	r.Kill()
	closeAll([]*os.File{r.Stdin, r.Stdout, r.stderr})
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
