package migrate

import (
	"iter"
	"syscall"

	"github.com/slipway-k8s/slipway/migrate/internal/history"
)

// smallFile bounds what is read ahead, and so the time that is lost on a file that turns out to be pending.
const smallFile = 32 << 10

// smallFiles yields each file with its bytes, which last until the next. They are nil unless it is small, and one read has got all of it.
// It does without os.File, whose set-up would double the cost of reading a few lines.
func smallFiles(dir string, files []history.File) iter.Seq2[history.File, []byte] {
	return func(yield func(history.File, []byte) bool) {
		at, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer syscall.Close(at)
		buffer := make([]byte, smallFile)
		for _, file := range files {
			if !yield(file, readSmall(at, file.Name, buffer)) {
				return
			}
		}
	}
}

func readSmall(dir int, name string, buffer []byte) []byte {
	fd, err := syscall.Openat(dir, name, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	size, err := syscall.Read(fd, buffer)
	if err != nil || size == 0 || size == len(buffer) {
		return nil
	}
	if more, err := syscall.Read(fd, buffer[size:]); err != nil || more > 0 {
		return nil
	}
	return buffer[:size]
}
