package child

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/password"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
)

const (
	// signalGrace ends just before the kubelet's default of 30 seconds, so that the report is still written.
	signalGrace = 25 * time.Second
	// stopGrace is for a timeout or a lost lock, after which another run may start at any moment.
	stopGrace = 3 * time.Second
	// drainGrace is how long something that a command left behind may keep its output open.
	drainGrace = time.Second
)

// Process runs commands as child processes, with Slipway's environment and no shell.
type Process struct{ Report *report.Reporter }

// Run implements Runner. When it returns, nothing in the command's process group is left.
func (p Process) Run(ctx context.Context, cmd Command) (Result, error) {
	if ctx.Err() != nil {
		return Result{}, problem.Failed(cmd.Object, "%s was not started: %w", cmd.Step, context.Cause(ctx))
	}
	if err := retry.Stopped(ctx); err != nil {
		return Result{}, err
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		p.Report.Hide(password.InVariable(name, value)...)
	}
	// Linux sends the parent-death signal when the thread that forked ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, output, err := start(cmd.Argv)
	if err != nil {
		return Result{}, problem.Failed(cmd.Object, "cannot start %s: %w", cmd.Step, err).
			Fix("the program must be in the Job's own image: set app.image in the chart, or use from. No shell runs, so write each argument as its own list item")
	}
	defer process.Release() //nolint:errcheck // reap has collected it
	defer output.Close()

	text := newTranscript(p.Report, cmd)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(text, output) // it ends with the pipe, or at the deadline below
	}()
	code, stopped := supervise(ctx, process.Pid, drained)
	_ = output.SetReadDeadline(time.Now().Add(drainGrace)) // a daemon outside the group may hold the pipe
	<-drained
	result := Result{ExitCode: code, Output: text.end()}
	if !stopped {
		return result, cmd.noteSuccess(ctx, result)
	}
	failure := problem.Failed(cmd.Object, "%s was stopped: %w", cmd.Step, context.Cause(ctx))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure = failure.Fix("raise timeout if the command needs longer")
	}
	return result, failure
}

// IsIdle implements Runner.
func (Process) IsIdle() bool { return true }

// start gives the command a process group of its own, and one pipe for both streams so that they stay in order.
func start(argv []string) (*os.Process, *os.File, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer input.Close()
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:noctx,gosec // supervise ends it, and running the user's command is the point
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = input, input, processAttributes()
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, output.Close())
	}
	return cmd.Process, output, nil
}

// supervise waits for the group's leader, stops the group if ctx ends first, and kills what is left.
func supervise(ctx context.Context, leader int, drained <-chan struct{}) (code int, stopped bool) {
	exited, reaped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(reaped)
		code = reap(leader, leader)
		close(exited)
		reap(leader, 0)
	}()

	grace := drainGrace
	select {
	case <-exited:
	case <-ctx.Done():
		stopped, grace = true, stopGrace
		if errors.As(context.Cause(ctx), new(retry.Signalled)) {
			grace = signalGrace
		}
		_ = syscall.Kill(-leader, stopSignal(ctx)) // the group may just have ended
	}
	// A wrapper script may end before the program that it started, which still holds the pipe.
	limit, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	for _, done := range []<-chan struct{}{exited, drained} {
		select {
		case <-done:
		case <-limit.Done():
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL) // usually nothing is left
	<-reaped
	return code, stopped
}

// reap collects the group's processes until the wanted one has ended or none is
// left. As a container's first process, Slipway inherits every orphan.
func reap(group, wanted int) (code int) {
	from := -group
	if os.Getpid() == 1 && wanted != 0 {
		from = -1 // orphans that left the group, too
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(from, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return -1
		case pid == wanted && status.Signaled():
			return 128 + int(status.Signal())
		case pid == wanted:
			return status.ExitStatus()
		}
	}
}
