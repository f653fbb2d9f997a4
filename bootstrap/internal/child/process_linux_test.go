package child

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"testing"
)

func TestProcessLeavesNoOrphanOrZombie(t *testing.T) {
	t.Parallel()
	// A subreaper inherits orphans just as a container's first process does.
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		t.Fatal(errno)
	}
	result, _, err := runProcess(t.Context(), "sh", "-c", "sleep 600 & echo $!")
	if _, notPID := strconv.Atoi(result.lastLine()); err != nil || notPID != nil || result.ExitCode != 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	if _, err := os.Stat("/proc/" + result.lastLine()); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("process %s is still there: %v", result.lastLine(), err)
	}
}
