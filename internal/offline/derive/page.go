package derive

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/lazy"
)

const pageWidth = 110

// page is YAML that is written by hand, since no encoder writes a section as a comment.
type page struct {
	strings.Builder
	prefix string
	// home is the namespace to write as a template. It is empty outside a chart's values.
	home string
}

func (p *page) line(format string, args ...any) {
	p.WriteString(p.prefix + fmt.Sprintf(format, args...) + "\n")
}

func (p *page) blank() { p.WriteString("\n") }

func (p *page) indented(prefix string, write func()) {
	outer := p.prefix
	p.prefix += prefix
	write()
	p.prefix = outer
}

func (p *page) comment(text string) { p.wrap("#", "#", text) }

func (p *page) wrap(first, rest, text string) {
	line := first
	for i, word := range strings.Fields(text) {
		if i > 0 && len(p.prefix)+len(line)+len(word) >= pageWidth {
			p.line("%s", line)
			line = rest
		}
		line += " " + word
	}
	p.line("%s", line)
}

func (p *page) notes(heading string, notes []string) {
	if len(notes) > 0 {
		p.blank()
		p.comment(heading)
	}
	for _, note := range notes {
		p.wrap("# -", "#  ", note)
	}
}

// entry starts the entry with this index in a section.
func (p *page) entry(index int, section, comment string) {
	if index == 0 {
		p.blank()
		p.line("%s:", section)
	}
	p.indented("  ", func() { p.comment(comment) })
}

func (p *page) field(key, value string) {
	if value != "" {
		p.line("%s: %s", key, p.text(value))
	}
}

func (p *page) list(key string, values []string) {
	var items []string
	for _, value := range values {
		items = append(items, p.text(value))
	}
	switch flow := key + ": [" + strings.Join(items, ", ") + "]"; {
	case len(items) == 0:
	case len(p.prefix)+len(flow) <= pageWidth:
		p.line("%s", flow)
	default:
		p.line("%s:", key)
		for _, item := range items {
			p.line("  - %s", item)
		}
	}
}

// secretKeys writes those that are not the defaults.
func (p *page) secretKeys(keys config.CertificateKeys) {
	var pairs []string
	for _, key := range [][3]string{{"cert", keys.Cert, "tls.crt"}, {"key", keys.Key, "tls.key"}, {"ca", keys.CA, "ca.crt"}} {
		if key[1] != "" && key[1] != key[2] {
			pairs = append(pairs, key[0]+": "+p.text(key[1]))
		}
	}
	if len(pairs) > 0 {
		p.line("secretKeys: {%s}", strings.Join(pairs, ", "))
	}
}

var (
	plainText = lazy.MustCompile(`^[A-Za-z][\w./-]*$`)
	notText   = lazy.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// text quotes what any version of YAML could read as something else.
func (p *page) text(value string) string {
	if service, rest, found := strings.Cut(value+".", "."+p.home+"."); p.home != "" && found &&
		(rest == "" || strings.HasPrefix(rest, "svc.")) {
		value = strings.TrimSuffix(service+".{{ .Release.Namespace }}."+rest, ".")
	}
	if plainText.MatchString(value) && !notText.MatchString(value) {
		return value
	}
	return strconv.Quote(value)
}
