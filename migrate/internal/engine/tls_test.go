package engine

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func TestCertificatesDecideTheMode(t *testing.T) {
	for _, c := range []struct {
		tls   TLS
		asked []string
		want  string
	}{
		{TLS{}, []string{"prefer"}, "prefer"},
		{TLS{CA: "ca"}, nil, "verify-full"},
		{TLS{CA: "ca"}, []string{"allow"}, "verify-ca"},
		{TLS{CA: "ca", Mode: "prefer"}, nil, "verify-ca"},
		{TLS{Cert: "cert"}, nil, "require"},
		{TLS{Cert: "cert"}, []string{"verify-full"}, "verify-full"},
		{TLS{CA: "ca", Mode: "verify-full"}, []string{"disable"}, "verify-full"},
		{TLS{CA: "ca"}, []string{"disable"}, ""},
		{TLS{Cert: "cert", Mode: "disable"}, nil, ""},
		{TLS{}, []string{"require", "disable"}, ""},
		{TLS{}, []string{"maybe"}, ""},
	} {
		if got, err := c.tls.mode(c.asked...); got != c.want || (problem.ExitCode(err) == 2) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

type trickle struct {
	net.Conn
	from io.Reader
}

func (c trickle) Read(p []byte) (int, error) { return c.from.Read(p) }

func TestRequestForAClearTextPasswordIsSeenHoweverItArrives(t *testing.T) {
	const request, accept, other = "R\x00\x00\x00\x08\x00\x00\x00\x03", "R\x00\x00\x00\x08\x00\x00\x00\x00", "v\x00\x00\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00"
	for said, want := range map[string]error{request: errClearText, other + request: errClearText, other + accept + request: nil} {
		_, err := io.ReadAll(&guardedConn{Conn: trickle{from: iotest.OneByteReader(strings.NewReader(said))}})
		if !errors.Is(err, want) {
			t.Errorf("%q: got %v", said, err)
		}
	}
}
