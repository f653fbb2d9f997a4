package yamldoc

import "bytes"

// split cuts YAML at its markers, which at the start of a line can be nothing else. It leaves out blank documents.
func split(data []byte) []Document {
	var all []Document
	start, startLine, offset, line := 0, 1, 0, 1
	end := func() {
		if text := data[start:offset:offset]; len(bytes.Trim(text, " \t\r\n")) > 0 {
			all = append(all, Document{Line: startLine, Text: text})
		}
	}
	for text := range bytes.Lines(data) {
		if rest, ok := cutMarker(text); ok {
			end()
			start, startLine = offset+len(text)-len(rest), line
		}
		offset += len(text)
		line += lineBreaks(text)
	}
	end()
	return all
}

// cutMarker returns what follows a document marker on its line.
func cutMarker(line []byte) (rest []byte, ok bool) {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return nil, false
	}
	rest = bytes.TrimLeft(line[3:], " \t\r\n")
	return rest, len(line) == 3 || len(rest) < len(line)-3
}

// lineBreaks counts as the YAML parser does, to which a lone CR and three Unicode characters also end a line.
func lineBreaks(text []byte) int {
	count := -bytes.Count(text, []byte("\r\n"))
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029"} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}
