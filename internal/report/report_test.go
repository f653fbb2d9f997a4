package report

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func TestFormats(t *testing.T) {
	for format, want := range map[Format]string{
		Text: "Secret/a          unchanged\nDeployment/shop   restarted   a < b\n",
		JSON: `{"step":"ca","object":"Secret/a","action":"unchanged","reason":""}` + "\n" +
			`{"step":"workloads","object":"Deployment/shop","action":"restarted","reason":"a < b"}` + "\n",
	} {
		var stdout, stderr strings.Builder
		r := New(&stdout, &stderr, format)
		r.Align("Deployment/shop")
		r.Outcome(Outcome{"ca", "Secret/a", Unchanged, ""})
		r.Outcome(Outcome{"workloads", "Deployment/shop", Restarted, "a < b"})
		for range 2 {
			r.Warn("Secret/a", "odd", "mend it")
			r.Waiting(problem.Pending("Job/a", "busy").Fix("be patient"), 2*time.Second)
		}
		r.Error(errors.Join(problem.Refused("Secret/a", "broken").Fix("restore it"), io.EOF))
		const wantStderr = "warning: Secret/a: odd\nhint: mend it\nwaiting: Job/a: busy (2s)\nhint: be patient\nwaiting: Job/a: busy (2s)\n" +
			"error: Secret/a: broken\nhint: restore it\nerror: EOF\n"
		if diff := cmp.Diff(want+wantStderr, stdout.String()+stderr.String()); diff != "" {
			t.Errorf("%s:\n%s", format, diff)
		}
	}
}

func TestSecretsAreMaskedInEverySpellingAndStream(t *testing.T) {
	const secret = `p@ss "wo/rd"`
	var out strings.Builder
	r := New(&out, &out, JSON)
	r.Hide(secret+"\n", "p@ss", "first-line\nsecond-line", "1")
	for _, spelling := range []string{secret, "p%40ss+%22wo%2Frd%22", "p%40ss%20%22wo%2Frd%22", `p@ss \"wo/rd\"`, "cEBzcyAid28vcmQiCg==", "second-line"} {
		out.Reset()
		text := "1<" + spelling + ">"
		r.Outcome(Outcome{Reason: text})
		r.Warn("a"+spelling, text, "")
		returned := r.Error(errors.New(text))
		child := r.Output("child")
		for _, b := range []byte(text) {
			_, _ = child.Write([]byte{b})
		}
		_ = child.Close()
		if got := out.String() + returned; strings.Count(got, "1<***>") != 5 {
			t.Errorf("%s is not masked everywhere:\n%s", spelling, got)
		}
	}
}

func TestEndlessLineIsCutButNotInsideASecret(t *testing.T) {
	var out strings.Builder
	r := New(io.Discard, &out, Text)
	r.Hide("hunter2")
	child := r.Output("child")
	_, _ = io.WriteString(child, strings.Repeat("x", longestLine)+"hun")
	if out.Len() == 0 {
		t.Error("nothing was printed before the line ended")
	}
	_, _ = io.WriteString(child, "ter2\r\n")
	if got := out.String(); !strings.HasSuffix(got, "***\n") || strings.Contains(got, "hun") {
		t.Errorf("the output ends in %q", got[len(got)-30:])
	}
}
