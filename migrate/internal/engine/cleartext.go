package engine

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

// errClearText is why a password is not sent.
var errClearText = errors.New("it asks for the password in clear text, and the connection is not encrypted")

func isLocal(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// guardPassword hangs up on another host that asks for a clear-text password without TLS.
func guardPassword(_ context.Context, _ *pgconn.Config, conn net.Conn) (net.Conn, error) {
	_, isEncrypted := conn.(*tls.Conn)
	if remote, isTCP := conn.RemoteAddr().(*net.TCPAddr); isEncrypted || !isTCP || remote.IP.IsLoopback() {
		return conn, nil
	}
	return &guardedConn{Conn: conn}, nil
}

// guardedConn watches what PostgreSQL says until it has accepted the user.
type guardedConn struct {
	net.Conn
	heard    []byte
	accepted bool
}

func (c *guardedConn) Read(p []byte) (int, error) {
	// A message is a letter, its length, and here the number of a method.
	const asksForClearText, accepts = "R\x00\x00\x00\x08\x00\x00\x00\x03", "R\x00\x00\x00\x08\x00\x00\x00\x00"
	n, err := c.Conn.Read(p)
	if c.accepted {
		return n, err
	}
	for c.heard = append(c.heard, p[:n]...); len(c.heard) >= len(accepts); {
		length := 1 + int(binary.BigEndian.Uint32(c.heard[1:]))
		switch start := string(c.heard[:len(accepts)]); {
		case start[0] == 'R' && start[5:] == asksForClearText[5:]:
			return 0, errClearText
		case start == accepts:
			c.accepted, c.heard = true, nil
		case length > len(c.heard):
			return n, err
		default:
			c.heard = c.heard[length:]
		}
	}
	return n, err
}
