package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/lazy"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

// Duration is a Go duration that may start with years (365 days) and days.
type Duration struct{ time.Duration }

var longUnits = lazy.MustCompile(`^(?:(\d+(?:\.\d+)?)y)?(?:(\d+(?:\.\d+)?)d)?([\d.].*)?$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	bad := fmt.Errorf("%q is not a duration such as 90s, 10m, 24h, 30d or 10y", text)
	parts := longUnits.FindStringSubmatch(strings.ToLower(string(text)))
	if parts == nil || len(text) == 0 {
		return bad
	}
	var rest time.Duration
	if parts[3] != "" {
		var err error
		if rest, err = time.ParseDuration(parts[3]); err != nil {
			return bad
		}
	}
	years, _ := strconv.ParseFloat(parts[1], 64) // an absent part is zero
	days, _ := strconv.ParseFloat(parts[2], 64)
	long := years*float64(year) + days*float64(day)
	if long+float64(rest) > float64(200*year) {
		return fmt.Errorf("%q is longer than the limit of 200y", text)
	}
	d.Duration = time.Duration(math.Round(long)) + rest
	return nil
}
