package child

import (
	"bytes"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

const (
	// reconnectAfter spaces the attempts to follow a log whose stream broke.
	reconnectAfter = 2 * time.Second
	// lastReadLimit keeps a kubelet that does not answer from holding up the run.
	lastReadLimit = 30 * time.Second
	// logGone is what the kubelet sends, with status 200, once it has removed the container.
	logGone = "unable to retrieve container logs for "
)

var errLogGone = errors.New("its log was removed")

// podLog copies one container's log. Every read starts from the beginning, and
// skips what has been copied before. A nil podLog has nothing to copy.
type podLog struct {
	kube *kube.Client
	text *transcript
	// copied counts the bytes in text, and read those of the present request.
	copied, read int
	// removed is whether the kubelet has said that it no longer has the container.
	removed bool
	stop    func()
}

// followLog streams the log of the child's pod until finish or close.
func (w *watch) followLog(ctx context.Context) *podLog {
	w.runner.Report.Hide(secretsOf(w.pod.container(), w.runner.secretReader(ctx))...)
	shown := w.cmd
	if !w.ours {
		shown = Command{Object: w.cmd.Object, Step: w.job.step()}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	l := &podLog{kube: w.runner.Kube, text: newTranscript(w.runner.Report, shown), stop: func() { cancel(); <-stopped }}
	go func(p *pod) {
		defer close(stopped)
		for ctx.Err() == nil && p.exit() == nil {
			_ = l.copy(ctx, p, true) // finish reads what this missed, and reports
			select {
			case <-ctx.Done():
			case <-time.After(reconnectAfter):
			}
		}
	}(w.pod)
	return l
}

// secretReader reads each Secret once. The container has started, so they exist by now.
func (j *Job) secretReader(ctx context.Context) func(string) map[string][]byte {
	known := map[string]map[string][]byte{}
	return func(name string) map[string][]byte {
		if _, ok := known[name]; !ok {
			known[name] = j.ReadSecret(ctx, name)
		}
		return known[name]
	}
}

func (l *podLog) copy(ctx context.Context, p *pod, follow bool) error {
	l.read = 0
	return l.kube.Logs(ctx, ref.Pod.Named(p.Namespace, p.Name), p.container().Name, follow, l)
}

func (l *podLog) Write(p []byte) (int, error) {
	if l.read == 0 && bytes.HasPrefix(p, []byte(logGone)) {
		l.removed = true
		return 0, errLogGone
	}
	fresh := p[min(len(p), max(0, l.copied-l.read)):]
	l.read += len(p)
	l.copied += len(fresh)
	_, err := l.text.Write(fresh)
	return len(p), err
}

// finish reads the rest of an ended container's log: a stream that was cut looks like one that ended.
func (l *podLog) finish(ctx context.Context, p *pod) error {
	if l == nil {
		return nil
	}
	l.stop()
	ctx, cancel := context.WithTimeout(ctx, lastReadLimit)
	defer cancel()
	err := l.copy(ctx, p, false)
	if l.removed || apierrors.IsNotFound(err) || err == nil && l.read == 0 && l.copied > 0 {
		return errLogGone
	}
	return err
}

func (l *podLog) close() {
	if l != nil {
		l.stop()
		l.text.end()
	}
}
