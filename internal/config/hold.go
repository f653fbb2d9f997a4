package config

import "github.com/slipway-k8s/slipway/internal/ref"

// Hold is the ConfigMap whose missing key keeps new pods from starting.
type Hold struct {
	// The ConfigMap that the held pods' init container refers to, in the Job's namespace.
	ConfigMap string `yaml:"configMap,required"`
	// The key that this release's pods wait for. --hold-key overrides it, and the chart makes one.
	Key string `yaml:"key"`
	// Whether to annotate waiting pods, so that the kubelet starts them at once.
	Wake bool `yaml:"wake" default:"true"`
}

// HoldDeclined reports whether the config says hold: false.
func (c *Config) HoldDeclined() bool { return c.Hold == nil && c.holdDeclined }

// Ref names the ConfigMap.
func (h Hold) Ref() ref.Ref { return ref.ConfigMap.Named("", h.ConfigMap) }
