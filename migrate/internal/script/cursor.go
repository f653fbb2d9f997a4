package script

import (
	"iter"
	"strings"
)

// tokens returns the tokens of a text, without space and comments, up to one that never ends.
func tokens(text string, g grammar) []string {
	var all []string
	for text != "" {
		kind, length := g.token(text)
		if length < 0 {
			break
		}
		if kind != blankToken && kind != markerToken {
			all = append(all, text[:length])
		}
		text = text[length:]
	}
	return all
}

// token is a word, a mark, a literal, a comment or a space.
type token struct {
	kind tokenKind
	text string
}

// isQuoted reports whether it is a whole string or quoted name.
func (t token) isQuoted() bool {
	return t.kind == stringToken || len(t.text) > 1 && (t.text[0] == '"' || t.text[0] == '`')
}

// scan yields all of a text as tokens, with their offsets. A line that starts with # or -- is a comment in any dialect.
func scan(text string, g grammar) iter.Seq2[int, token] {
	return func(yield func(int, token) bool) {
		for at := 0; at < len(text); {
			kind, length := g.token(text[at:])
			if (at == 0 || text[at-1] == '\n') && text[at] > ' ' && isComment(text[at:]) {
				kind, length = blankToken, lineLength(text[at:])
			}
			if length < 0 {
				kind, length = otherToken, 1 // what follows a stray quote is still looked at
			}
			if !yield(at, token{kind, text[at : at+length]}) {
				return
			}
			at += length
		}
	}
}

// comments yields each comment outside a string, with its offset.
func comments(text string, g grammar) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at, token := range scan(text, g) {
			if token.kind == blankToken && len(token.text) > 1 && !yield(at, token.text) {
				return
			}
		}
	}
}

// stringBody returns what is inside a token, if it is a quoted or dollar-quoted string.
func stringBody(token string) (body string, isString bool) {
	if token[0] == '\'' {
		return strings.ReplaceAll(token[1:len(token)-1], "''", "'"), true
	}
	if tag := strings.IndexByte(token[1:], '$') + 2; token[0] == '$' && tag > 1 && len(token) >= 2*tag {
		return token[tag : len(token)-tag], true
	}
	return "", false
}

// cursor reads a statement's tokens from the front.
type cursor struct{ tokens []string }

// take moves past the first of the phrases that comes next, and reports whether one does.
func (c *cursor) take(phrases ...string) bool {
	for _, phrase := range phrases {
		n, matches := 0, true
		for word := range strings.SplitSeq(phrase, " ") {
			matches = matches && n < len(c.tokens) && strings.EqualFold(c.tokens[n], word)
			n++
		}
		if matches {
			c.tokens = c.tokens[n:]
			return true
		}
	}
	return false
}

// name takes an identifier and returns it without quotes. It is empty if none comes next.
func (c *cursor) name() string {
	if len(c.tokens) == 0 {
		return ""
	}
	name := c.tokens[0]
	switch quote := name[:1]; {
	case len(name) > 1 && (quote == `"` || quote == "`"):
		name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
	case !isWordByte(name[0]):
		return ""
	}
	c.tokens = c.tokens[1:]
	return strings.Clone(name)
}

// table takes a name that may be qualified.
func (c *cursor) table(action Action) Effect {
	t := Effect{Action: action, Table: c.name()}
	for c.take(".") {
		t.Schema, t.Table = t.Table, c.name()
	}
	return t
}

// nextItem moves past the statement's next comma outside brackets, and reports whether it has one.
func (c *cursor) nextItem() bool {
	for depth := 0; len(c.tokens) > 0 && depth >= 0 && c.tokens[0] != ";"; {
		token := c.tokens[0]
		c.tokens, depth = c.tokens[1:], depth+bracketDepth(token)
		if token == "," && depth == 0 {
			return true
		}
	}
	return false
}
