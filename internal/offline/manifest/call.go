package manifest

import (
	"bytes"
	"net/url"

	"go.yaml.in/yaml/v4"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/slipway-k8s/slipway/internal/yamldoc"
)

// Call is a server that the API server calls: a webhook, a CRD's conversion or an aggregated API.
type Call struct {
	Service Link
	URL     string
	// Bundle is the shape of the caBundle. It is Empty for any value that holds no certificate.
	Bundle   Shape
	CABundle []byte
	// Path is the caBundle's place in the object, as a jq expression.
	Path string
	// Insecure is an APIService's insecureSkipTLSVerify.
	Insecure bool
}

// HasPlaceholder reports whether the manifest sets a caBundle that someone has to fill.
// A URL with a blank one is checked against the API server's own roots.
func (c Call) HasPlaceholder() bool {
	return !c.Insecure && (c.Bundle == Null || c.Bundle == Empty) && (c.Service.Name != "" || len(c.CABundle) > 0)
}

// clientConfig keeps the bundle's node, because a null value differs from an absent key.
type clientConfig struct {
	Service               Link
	URL                   string
	CABundle              yaml.Node
	InsecureSkipTLSVerify bool
}

func (c clientConfig) call(path string) Call {
	call := Call{Service: c.Service, URL: c.URL, Bundle: shapeOf(&c.CABundle), Path: path, Insecure: c.InsecureSkipTLSVerify}
	// What is not base64 is a variable that a later step substitutes.
	if decoded, err := yamldoc.Base64(c.CABundle.Value); call.Bundle == Filled && err == nil {
		if call.CABundle = decoded; !bytes.Contains(decoded, []byte("-----BEGIN ")) {
			call.Bundle = Empty
		}
	}
	return call
}

func (o *Object) addCall(c clientConfig, path string) {
	if call := c.call(path); call.Service.Name != "" || call.URL != "" || call.Bundle != Absent {
		o.Calls = append(o.Calls, call)
	}
}

func (o *Object) decodeWebhooks(node *yaml.Node) {
	o.Webhooks = yamldoc.Decode[admissionv1.ValidatingWebhookConfiguration](node).Webhooks
	type webhook struct{ ClientConfig clientConfig }
	for _, w := range yamldoc.Decode[struct{ Webhooks []webhook }](node).Webhooks {
		o.Calls = append(o.Calls, w.ClientConfig.call(".webhooks[].clientConfig.caBundle"))
	}
}

// Host returns the name that the API server checks in the certificate.
func (c Call) Host() string {
	if c.Service.Name != "" {
		return c.Service.Name + "." + c.Service.Namespace + ".svc"
	}
	if u, err := url.Parse(c.URL); err == nil {
		return u.Hostname()
	}
	return ""
}
