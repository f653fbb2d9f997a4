package manifest

import (
	"go.yaml.in/yaml/v4"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Certificate is the spec of one of cert-manager's.
type Certificate struct {
	SecretName, CommonName        string
	DNSNames, IPAddresses, Usages []string
	IsCA                          bool
	Subject                       struct{ Organizations []string }
	IssuerRef                     struct{ Group, Kind, Name string }
	PrivateKey                    struct{ Algorithm, Encoding, Size string }
	// Fields has the path of each field that is set to something, such as privateKey.size, whether or not it is one of the above.
	Fields []string
}

// Issuer is the spec of an Issuer or ClusterIssuer.
type Issuer struct {
	SelfSigned *struct{}
	CA         struct{ SecretName string }
}

func certificate(node *yaml.Node) *Certificate {
	c := spec[Certificate](node)
	c.Fields = fieldsSet(yamldoc.Get(node, "spec"), "")
	return &c
}

func fieldsSet(node *yaml.Node, prefix string) (paths []string) {
	for _, e := range yamldoc.Entries(node) {
		if e.Value.Kind == yaml.MappingNode {
			paths = append(paths, fieldsSet(e.Value, prefix+e.Key.Value+".")...)
		} else if shapeOf(e.Value) == Filled && (e.Value.ShortTag() != "!!bool" || yamldoc.Decode[bool](e.Value)) {
			paths = append(paths, prefix+e.Key.Value)
		}
	}
	return paths
}
