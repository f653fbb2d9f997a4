// Package migrate brings a database up to date. It knows nothing of Kubernetes.
//
// For SQL, the work is in four parts that meet only in the executor. A format
// (goose, golang-migrate) gives files and history. A dialect turns a file into
// steps, each of which either commits together with the note that it ran or is
// announced in a journal first. An engine (PostgreSQL, MySQL) connects, locks
// and executes. What to do next is a pure function of the files and of what the
// database holds.
package migrate
