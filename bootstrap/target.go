package bootstrap

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// target is an object that holds caBundles. An absent one has no version.
type target struct {
	ref ref.Ref
	// key is the entry of a ConfigMap.
	key      string
	metadata metadata
	slots    []slot

	immutable, insecure bool
	// applied says that the installer's manifest sets a caBundle too.
	applied bool
}

// slot is one caBundle, with the server that it is meant to trust.
type slot struct {
	// name is that of a webhook entry.
	name string
	clientConfig
}

type clientConfig struct {
	URL      string   `json:"url,omitempty"`
	Service  *service `json:"service,omitempty"`
	CABundle []byte   `json:"caBundle"`
}

type service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      int    `json:"port"`
}

// host is the name that the API server checks in the certificate.
func (c clientConfig) host() string {
	if c.Service != nil {
		return c.Service.Name + "." + c.Service.Namespace + ".svc"
	}
	u, err := url.Parse(c.URL)
	if err != nil {
		return ""
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return address.String()
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

type webhookEntry struct {
	Name         string       `json:"name"`
	ClientConfig clientConfig `json:"clientConfig"`
}

// targetFields holds the fields that matter in every kind of target.
type targetFields struct {
	Metadata  metadata          `json:"metadata"`
	Webhooks  []webhookEntry    `json:"webhooks"`
	Data      map[string]string `json:"data"`
	Immutable bool              `json:"immutable"`
	Spec      struct {
		Service               *service `json:"service"`
		CABundle              []byte   `json:"caBundle"`
		InsecureSkipTLSVerify bool     `json:"insecureSkipTLSVerify"`
		Conversion            struct {
			Webhook struct {
				ClientConfig *clientConfig `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

func decodeTarget(at ref.Ref, key string, obj *kube.Object) (*target, error) {
	t := &target{ref: at, key: key}
	var f targetFields
	if obj != nil {
		var err error
		if f, err = kube.Decode[targetFields](obj); err != nil {
			return nil, err
		}
		t.applied = appliesCABundle(obj)
	}
	t.metadata, t.immutable, t.insecure = f.Metadata, f.Immutable, f.Spec.InsecureSkipTLSVerify
	for _, entry := range f.Webhooks {
		t.slots = append(t.slots, slot{entry.Name, entry.ClientConfig})
	}
	switch conversion := f.Spec.Conversion.Webhook.ClientConfig; {
	case at.Resource == ref.ConfigMap:
		t.slots = []slot{{clientConfig: clientConfig{CABundle: []byte(f.Data[key])}}}
	case conversion != nil:
		t.slots = []slot{{clientConfig: *conversion}}
	case f.Spec.Service != nil:
		t.slots = []slot{{clientConfig: clientConfig{Service: f.Spec.Service, CABundle: f.Spec.CABundle}}}
	}
	return t, nil
}

func (t *target) exists() bool { return t.metadata.ResourceVersion != "" }

// bundlePath is where a kind keeps its caBundle. Webhook configurations have one per entry.
func (t *target) bundlePath() []string {
	return map[ref.Resource][]string{
		ref.CRD:        {"spec", "conversion", "webhook", "clientConfig", "caBundle"},
		ref.APIService: {"spec", "caBundle"},
		ref.ConfigMap:  {"data", t.key},
	}[t.ref.Resource]
}

// patch sets the bundle in the target's slots and nothing else, unless the target changed since it was read.
func (t *target) patch(bundle []byte) (types.PatchType, map[string]any) {
	patch := map[string]any{"metadata": metadata{ResourceVersion: t.metadata.ResourceVersion}}
	path := t.bundlePath()
	if path == nil {
		var entries []webhookEntry
		for _, s := range t.slots {
			entries = append(entries, webhookEntry{s.name, clientConfig{CABundle: bundle}})
		}
		patch["webhooks"] = entries
		return types.StrategicMergePatchType, patch
	}
	var value any = bundle
	if t.ref.Resource == ref.ConfigMap {
		value = string(bundle)
	}
	for _, field := range slices.Backward(path[1:]) {
		value = map[string]any{field: value}
	}
	patch[path[0]] = value
	return types.MergePatchType, patch
}

// ignoreRule is the Argo CD setting that keeps the installer's hands off the bundle.
func (t *target) ignoreRule() string {
	if path := t.bundlePath(); path != nil {
		return "jsonPointers: [/" + strings.Join(path, "/") + "]"
	}
	return "jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle']"
}

// servedNames are the hosts that the config's server certificates name.
type servedNames map[string]bool

func (n servedNames) has(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return n[host] || n["*."+parent]
}

// keepServed drops the slots that someone else's certificate serves. If none is
// left, it says why the target cannot be patched.
func (t *target) keepServed(names servedNames) (unmatched string) {
	if t.ref.Resource == ref.ConfigMap {
		return ""
	}
	var hosts []string
	t.slots = slices.DeleteFunc(slices.Clone(t.slots), func(s slot) bool {
		hosts = append(hosts, s.host())
		return !names.has(s.host())
	})
	if len(t.slots) > 0 {
		return ""
	}
	slices.Sort(hosts)
	return "no certificate names a server that it calls (it calls " + cmp.Or(strings.Join(slices.Compact(hosts), ", "), "none") + ")"
}
