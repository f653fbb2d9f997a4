package bootstrap

import (
	"time"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
)

// WithGraces returns the options with some graces changed.
func (o Options) WithGraces(change func(*step.Graces)) Options {
	o.graces = step.DefaultGraces()
	change(&o.graces)
	return o
}

// At returns the options with a clock that stands still.
func (o Options) At(now time.Time) Options {
	o.now = func() time.Time { return now }
	return o
}
