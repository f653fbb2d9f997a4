package migrate

import (
	"regexp"
	"slices"
	"strings"
)

// hiddenSetting is defined by a block that changes a setting. Every later statement may depend on it.
const hiddenSetting = "a setting made inside a block"

// lostBefore returns something that steps from i on use and that lived only in the session of earlier ones.
func (s *script) lostBefore(i int) (name string, lost bool) {
	checked := map[string]bool{}
	for at, earlier := range s.steps[:i] {
		for _, name := range earlier.defines {
			if !checked[name] && i < len(s.steps) && needs(name, s.steps[at:i], s.steps[i:]) {
				return name, true
			}
			checked[name] = true
		}
	}
	return "", false
}

// needs reports whether the steps to come, or the settings that are repeated for them, use name before they define it.
func needs(name string, done, toCome []step) bool {
	if name == hiddenSetting {
		return true
	}
	use := regexp.MustCompile(`(?i)(^|[^\w@])` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `(\b|\W|$)`)
	if slices.ContainsFunc(done, func(st step) bool { return slices.ContainsFunc(st.settings, use.MatchString) }) {
		return true
	}
	for _, st := range toCome {
		for _, q := range st.queries {
			mentions := len(use.FindAllStringIndex(q.text, 2))
			// An INSERT renews the id only if its table has one, which is not known here.
			if mentions == 1 && name != lastInsertID && slices.Contains(q.renews, name) {
				return false
			}
			if mentions > 0 {
				return true
			}
		}
	}
	return false
}

var (
	preparesText = pattern(`(?i)^(SET @|PREPARE |SELECT )`)
	holdsDDL     = pattern(`(?i)\b(CREATE|ALTER|DROP|RENAME|TRUNCATE)\s`)
	holdsCall    = pattern(`(?i)\b(CALL|BEGIN)\s`)
)

// joinPrepared makes one step of MySQL's idiom for conditional DDL: SET, PREPARE,
// EXECUTE, DEALLOCATE. It then fails as the DDL would, and starts over from the SET.
func joinPrepared(pieces []piece) []piece {
	inRun := false
	for i, p := range pieces {
		if p.role == opensRun || p.role == closesRun {
			inRun = p.role == opensRun
		}
		prepared, executes := strings.CutPrefix(strings.ToUpper(p.head), "EXECUTE ")
		if inRun || p.role != mayCommit || !executes {
			continue
		}
		first, last, text := i, i, p.text
		for first > 0 && pieces[first-1].role == ordinary && !pieces[first-1].several && preparesText().MatchString(pieces[first-1].head) {
			first--
			text += "\n" + pieces[first].text
		}
		if !holdsDDL().MatchString(text) || holdsCall().MatchString(text) {
			continue
		}
		if i+1 < len(pieces) && strings.EqualFold(pieces[i+1].head, "DEALLOCATE PREPARE "+prepared) {
			last++
		}
		pieces[last].role = closesRun
		pieces[first].role, pieces[first].recovery = opensRun, recovery{failsCleanly: true}
		if first == last {
			pieces[first].role = commitsFirst
		}
	}
	return pieces
}
