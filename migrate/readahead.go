package migrate

import (
	"sync"
	"sync/atomic"

	"github.com/slipway-k8s/slipway/migrate/internal/script"
)

// smallFile bounds what is read ahead, and so the time and memory that are lost on a file that turns out to be pending.
const smallFile = 32 << 10

// readAhead takes the checksums of a directory's small files, oldest first, while the server is still being reached.
// It has no errors: a file that it cannot vouch for is read in its turn.
type readAhead struct {
	reading   sync.WaitGroup
	stopped   atomic.Bool
	checksums map[int64]string
}

func (r *readAhead) start(s *Source, syntax script.Syntax) {
	r.checksums = make(map[int64]string, len(s.files))
	r.reading.Go(func() {
		for _, file := range s.files {
			if r.stopped.Load() {
				return
			}
			if text, err := s.decode(file.Name, smallFile); err == nil && file.HasSQL() {
				r.checksums[file.Version] = script.Checksum(text, syntax)
			}
		}
	})
}

// stop hands over, once, the checksums that it has got to, by version.
func (r *readAhead) stop() (checksums map[int64]string) {
	r.stopped.Store(true)
	r.reading.Wait()
	checksums, r.checksums = r.checksums, nil
	return checksums
}
