//go:build !linux

package migrate

import (
	"iter"

	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

func smallFiles(string, []history.File) iter.Seq2[history.File, []byte] {
	return func(func(history.File, []byte) bool) {}
}
