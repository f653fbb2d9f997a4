package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Request is one entry of the API server's audit log, which holds what ServiceAccounts do.
type Request struct {
	Verb, RequestURI string
	User             struct{ Username string }
	ObjectRef        struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus   struct{ Code int }
	Time             time.Time `json:"requestReceivedTimestamp"`
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s: %d", r.Verb, r.RequestURI, r.ResponseStatus.Code)
}

// IsWrite reports whether the request asked for a change, be it a dry run or refused.
func (r Request) IsWrite() bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }

func (n *node) auditLog() string { return filepath.Join(n.logs, "audit.json") }

// requests returns the audit log's entries that contain the text.
func (n *node) requests(containing string) ([]Request, error) {
	log, err := os.ReadFile(n.auditLog())
	if err != nil {
		return nil, err
	}
	var requests []Request
	for line := range bytes.Lines(log) {
		// The last line may still be being written.
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(containing)) {
			continue
		}
		var request Request
		if err := json.Unmarshal(line, &request); err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	return requests, nil
}

// Requests returns what the namespace's ServiceAccounts have asked of the API server since a moment.
func (a *App) Requests(since time.Time) []Request {
	a.t.Helper()
	user := "system:serviceaccount:" + a.Namespace + ":"
	requests, err := shared.requests(user)
	a.Check(err)
	return slices.DeleteFunc(requests, func(r Request) bool { return r.Time.Before(since) || !strings.HasPrefix(r.User.Username, user) })
}

// Writes returns those of the Requests that asked for a change, but for the report, which names each new release.
func (a *App) Writes(since time.Time) []Request {
	a.t.Helper()
	return slices.DeleteFunc(a.Requests(since), func(r Request) bool {
		return !r.IsWrite() || strings.HasSuffix(r.ObjectRef.Name, "slipway-report")
	})
}
