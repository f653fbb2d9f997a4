package child

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/retry"
	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

func runProcess(ctx context.Context, argv ...string) (Result, string, error) {
	var shown bytes.Buffer
	runner := Process{Report: report.New(&shown, &shown, report.Text)}
	result, err := runner.Run(ctx, Command{Object: "task/t", Step: "run", Argv: argv})
	return result, shown.String(), err
}

func TestProcessResults(t *testing.T) {
	for name, c := range map[string]struct {
		argv  []string
		code  int
		shown string
	}{
		"both streams in order":  {[]string{"sh", "-c", "echo a; echo b >&2; printf c; exit 3"}, 3, "task/t run | a\ntask/t run | b\ntask/t run | c\n"},
		"no shell":               {[]string{"echo", "$HOME", "$(id)", "*;", "'a b'"}, 0, "task/t run | $HOME $(id) *; 'a b'\n"},
		"killed":                 {[]string{"sh", "-c", "kill -9 $$"}, 137, ""},
		"a prompt gets no input": {[]string{"sh", "-c", "read answer"}, 1, ""},
	} {
		result, shown, err := runProcess(t.Context(), c.argv...)
		if err != nil || result.ExitCode != c.code || shown != c.shown {
			t.Errorf("%s: got exit %d, %q, %v", name, result.ExitCode, shown, err)
		}
	}
}

func TestProcessThatCannotStart(t *testing.T) {
	_, _, err := runProcess(t.Context(), "kong migrations up")
	if p := problem.From(err); err == nil || p.Class != problem.ClassFailed || !strings.Contains(p.Hint, "No shell") {
		t.Fatalf("got %v", err)
	}
}

func TestProcessOutputIsMaskedButMatchedAsPrinted(t *testing.T) {
	t.Setenv("APP_DB_PASSWORD", "hunter22")
	t.Setenv("APP_URL", "postgres://app:p%40ss-word@db/app")
	result, shown, err := runProcess(t.Context(), "sh", "-c", "echo $APP_DB_PASSWORD $APP_URL p@ss-word")
	if want := "task/t run | *** postgres://app:***@db/app ***\n"; err != nil || shown != want || !strings.Contains(result.Output, "hunter22") {
		t.Fatalf("got %q, %q, %v", shown, result.Output, err)
	}
}

func TestProcessOutputIsBounded(t *testing.T) {
	result, _, err := runProcess(t.Context(), "sh", "-c", "head -c 3000000 /dev/zero; echo; echo the end")
	if err != nil || len(result.Output) != keptOutput || result.lastLine() != "the end" {
		t.Fatalf("kept %d bytes that end in %q: %v", len(result.Output), result.lastLine(), err)
	}
}

// stopWhenReady runs a script, and ends the context once the script has made the file $0.
func stopWhenReady(t *testing.T, cause error, script string) (Result, error) {
	t.Helper()
	ready := filepath.Join(t.TempDir(), "ready")
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() {
		_ = testenv.Poll(func() error { _, err := os.Stat(ready); return err })
		cancel(cause)
	}()
	result, _, err := runProcess(ctx, "sh", "-c", script, ready)
	return result, err
}

func TestProcessGetsTheSignalThatSlipwayGot(t *testing.T) {
	const script = `ulimit -c 0; for s in TERM INT QUIT; do trap "echo got $s; exit 0" $s; done; : >"$0"; while :; do sleep 0.05; done`
	for want, cause := range map[string]error{
		"got INT":  retry.Signalled{Signal: syscall.SIGINT},
		"got QUIT": retry.Signalled{Signal: syscall.SIGQUIT},
		"got TERM": errors.New("the lock was lost"),
	} {
		// Exit 0 after a signal is still no success.
		if result, err := stopWhenReady(t, cause, script); !errors.Is(err, cause) || result.lastLine() != want {
			t.Errorf("want %q, got %q, %v", want, result.Output, err)
		}
	}
}

func TestProcessBehindAWrapperMayCleanUp(t *testing.T) {
	const script = `(trap 'sleep 0.1; echo rolled back; exit' TERM; : >"$0"; while :; do sleep 0.05; done); echo unreachable`
	if result, _ := stopWhenReady(t, retry.Signalled{Signal: syscall.SIGTERM}, script); result.lastLine() != "rolled back" {
		t.Fatalf("got %q", result.Output)
	}
}

func TestProcessThatIgnoresTheSignalIsKilled(t *testing.T) {
	t.Parallel()
	if result, err := stopWhenReady(t, context.Canceled, `trap '' TERM; : >"$0"; sleep 600`); err == nil || result.ExitCode != 137 {
		t.Fatalf("got exit %d, %v", result.ExitCode, err)
	}
}

func TestStopLetsAProcessEndAndStartsNoOther(t *testing.T) {
	ready := filepath.Join(t.TempDir(), "ready")
	ctx, stop := retry.WithStop(t.Context())
	go func() {
		_ = testenv.Poll(func() error { _, err := os.Stat(ready); return err })
		stop()
		_ = os.Remove(ready)
	}()
	if result, _, err := runProcess(ctx, "sh", "-c", `: >"$0"; while [ -e "$0" ]; do sleep 0.05; done; sleep 0.1; exit 7`, ready); err != nil || result.ExitCode != 7 {
		t.Errorf("got exit %d, %v", result.ExitCode, err)
	}
	if _, shown, err := runProcess(ctx, "echo", "started"); !errors.Is(err, retry.ErrStopped) || shown != "" {
		t.Errorf("got %q, %v", shown, err)
	}
}
