package script

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

var (
	preparesText = lazy.MustCompile(`(?i)^(SET @|PREPARE |SELECT )`)
	holdsDDL     = lazy.MustCompile(`(?i)\b(CREATE|ALTER|DROP|RENAME|TRUNCATE)\s`)
	holdsCall    = lazy.MustCompile(`(?i)\b(CALL|BEGIN)\s`)
)

// joinPrepared makes one step of MySQL's idiom for conditional DDL: SET, PREPARE,
// EXECUTE, DEALLOCATE. It then fails as the DDL would, and starts over from the SET.
func joinPrepared(pieces []piece) []piece {
	inRun := false
	for i, p := range pieces {
		if p.role == opensRun || p.role == closesRun {
			inRun = p.role == opensRun
		}
		prepared, executes := strings.CutPrefix(strings.ToUpper(p.Head), "EXECUTE ")
		if inRun || p.role != mayCommit || !executes {
			continue
		}
		first, last, text := i, i, p.Text
		for first > 0 && pieces[first-1].role == ordinary && !pieces[first-1].Several && preparesText.MatchString(pieces[first-1].Head) {
			first--
			text += "\n" + pieces[first].Text
		}
		if !holdsDDL.MatchString(text) || holdsCall.MatchString(text) {
			continue
		}
		if i+1 < len(pieces) && strings.EqualFold(pieces[i+1].Head, "DEALLOCATE PREPARE "+prepared) {
			last++
		}
		pieces[last].role = closesRun
		pieces[first].role, pieces[first].recovery = opensRun, Recovery{FailsCleanly: true}
		if first == last {
			pieces[first].role = commitsFirst
		}
	}
	return pieces
}
