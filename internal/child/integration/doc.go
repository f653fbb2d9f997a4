// Package integration tests commands and tasks through the slipway binary, under the
// chart's RBAC, on a real API server and PostgreSQL. Child Jobs need a node, so e2e has those.
package integration
