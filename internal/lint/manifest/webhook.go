package manifest

import (
	"bytes"
	"encoding/base64"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Webhook is one entry of a webhook configuration.
type Webhook struct {
	Name              string
	FailurePolicy     string       `yaml:"failurePolicy"`
	MatchPolicy       string       `yaml:"matchPolicy"`
	ClientConfig      ClientConfig `yaml:"clientConfig"`
	Rules             []Rule
	NamespaceSelector Selector                `yaml:"namespaceSelector"`
	ObjectSelector    Selector                `yaml:"objectSelector"`
	MatchConditions   []struct{ Name string } `yaml:"matchConditions"`
}

// ClientConfig says how the API server reaches a webhook or an aggregated API.
type ClientConfig struct {
	Service  struct{ Namespace, Name string }
	CABundle bundleField `yaml:",inline"`
}

// Rule says which requests a webhook sees.
type Rule struct {
	Operations  []string
	APIGroups   []string `yaml:"apiGroups"`
	APIVersions []string `yaml:"apiVersions"`
	Resources   []string
	Scope       string
}

// Selector is a label selector.
type Selector struct {
	MatchLabels      map[string]string `yaml:"matchLabels"`
	MatchExpressions []Requirement     `yaml:"matchExpressions"`
}

// Requirement is one term of a label selector.
type Requirement struct {
	Key, Operator string
	Values        []string
}

// Bundle is a caBundle field. Its shape is Empty for any value that holds no certificate.
type Bundle struct {
	Shape Shape
	// Path is the field's place in the object, as a jq expression.
	Path string
}

// bundleField keeps the node, because a null value differs from an absent key.
type bundleField struct {
	Node yaml.Node `yaml:"caBundle"`
}

// Shape says whether the field holds a certificate.
func (f bundleField) Shape() Shape {
	node := resolve(&f.Node)
	if shape := shapeOf(node); shape != Filled {
		return shape
	}
	// What is not base64 is a variable that a later step substitutes.
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
	if err != nil || bytes.Contains(decoded, []byte("-----BEGIN ")) {
		return Filled
	}
	return Empty
}

func (o *Object) addBundle(c ClientConfig, path string) {
	shape := c.CABundle.Shape()
	// A URL with an empty bundle is checked against the API server's own roots.
	if shape == Absent || c.Service.Name == "" && shapeOf(resolve(&c.CABundle.Node)) != Filled {
		return
	}
	o.Bundles = append(o.Bundles, Bundle{shape, path})
}
