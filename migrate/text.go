package migrate

import (
	"bytes"
	"encoding/binary"
	"os"
	"regexp"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/slipway-k8s/slipway/internal/problem"
)

func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", problem.Invalid("", "cannot be read: %w", withoutPath(err))
	case !info.Mode().IsRegular():
		return "", problem.Invalid("", "is not a regular file")
	case info.Size() > maxFileSize:
		return "", problem.Invalid("", "is over the limit of %d MiB", maxFileSize>>20).Fix("split it, or load bulk data with a task")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", problem.Invalid("", "cannot be read: %w", withoutPath(err))
	}
	return cleanText(data)
}

// pattern compiles on first use. A run with no file to read should not pay for them all at start.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// restrictLine is what pg_dump puts around its output for psql's sake.
var restrictLine = pattern(`(?m)^\\(un)?restrict \w+[ \t]*$`)

// cleanText undoes what editors and dump tools do to a file. Line numbers stay as they were.
func cleanText(data []byte) (string, error) {
	var text string
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		text = decodeUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		text = decodeUTF16(data, binary.BigEndian)
	default:
		text = string(data)
	}
	if strings.Contains(text, "\x00") {
		return "", problem.Invalid("", "holds NUL bytes, so it is not SQL text").Fix("save it as UTF-8")
	}
	text = strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a")
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if strings.Contains(text, `\restrict `) {
		text = restrictLine().ReplaceAllString(text, "")
	}
	return text, nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
