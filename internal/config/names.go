package config

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ChildName names a child Job and a database's record. The chart grants rights by these names.
func ChildName(from *From, suffix string) string {
	if from == nil {
		return "slipway-" + suffix
	}
	return JoinName(from.Object.Name, "slipway", suffix)
}

// JoinName joins the parts into a name that fits a label. The chart computes the same.
func JoinName(parts ...string) string {
	name := strings.Join(parts, "-")
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return strings.TrimRight(name[:54], "-.") + "-" + hex.EncodeToString(sum[:4])
}
