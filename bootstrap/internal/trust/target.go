package trust

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/certs"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Target is an object that holds caBundles. An absent one has no version.
type Target struct {
	ref ref.Ref
	// key is the entry of a ConfigMap.
	key      string
	metadata step.Metadata
	Slots    []Slot

	immutable, insecure bool
	// applied says that the installer's manifest sets a caBundle too.
	applied bool
	writers step.Writers
	// operator names a writer of its entries that is no installer.
	operator string
}

// Slot is one caBundle, with the server that it is meant to trust.
type Slot struct {
	// name is that of a webhook entry.
	name string
	Server
}

// Server is what the API server calls, with the bundle that it trusts for that.
type Server struct {
	URL      string   `json:"url,omitempty"`
	Service  *Service `json:"service,omitempty"`
	CABundle []byte   `json:"caBundle"`
}

// Service is a Server inside the cluster.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      int    `json:"port"`
}

// Host is the name that the API server checks in the certificate.
func (c Server) Host() string {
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
	Name         string `json:"name"`
	ClientConfig Server `json:"clientConfig"`
}

// targetFields holds the fields that matter in every kind of target.
type targetFields struct {
	Metadata  step.Metadata     `json:"metadata"`
	Webhooks  []webhookEntry    `json:"webhooks"`
	Data      map[string]string `json:"data"`
	Immutable bool              `json:"immutable"`
	Spec      struct {
		Service               *Service `json:"service"`
		CABundle              []byte   `json:"caBundle"`
		InsecureSkipTLSVerify bool     `json:"insecureSkipTLSVerify"`
		Conversion            struct {
			Webhook struct {
				ClientConfig *Server `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

// ReadTarget reads a target that may be absent. The key is that of a ConfigMap.
func ReadTarget(ctx context.Context, client *kube.Client, at ref.Ref, key string) (*Target, error) {
	obj, err := client.Get(ctx, at)
	if err != nil {
		return nil, err
	}
	return decodeTarget(at, key, obj)
}

func decodeTarget(at ref.Ref, key string, obj *kube.Object) (*Target, error) {
	t := &Target{ref: at, key: key}
	var f targetFields
	if obj != nil {
		var err error
		if f, err = kube.Decode[targetFields](obj); err != nil {
			return nil, err
		}
		t.applied, t.writers, t.operator = appliesCABundle(obj), obj.GetManagedFields(), operatorOf(obj)
	}
	t.metadata, t.immutable, t.insecure = f.Metadata, f.Immutable, f.Spec.InsecureSkipTLSVerify
	for _, entry := range f.Webhooks {
		t.Slots = append(t.Slots, Slot{entry.Name, entry.ClientConfig})
	}
	switch conversion := f.Spec.Conversion.Webhook.ClientConfig; {
	case at.Resource == ref.ConfigMap:
		t.Slots = []Slot{{Server: Server{CABundle: []byte(f.Data[key])}}}
	case conversion != nil:
		t.Slots = []Slot{{Server: *conversion}}
	case f.Spec.Service != nil:
		t.Slots = []Slot{{Server: Server{Service: f.Spec.Service, CABundle: f.Spec.CABundle}}}
	}
	return t, nil
}

// Exists reports whether it was there.
func (t *Target) Exists() bool { return t.metadata.ResourceVersion != "" }

// recordName is the annotation that holds certs.SharedBundle.Record. A ConfigMap's key may be too long for a name.
func (t *Target) recordName() string {
	sum := sha256.Sum256([]byte(t.key))
	return fmt.Sprintf("slipway/added-%x", sum[:5])
}

// recording returns the annotation that stores a record, unless the target has it so.
func (t *Target) recording(record string) map[string]string {
	if record == t.metadata.Annotations[t.recordName()] {
		return nil
	}
	return map[string]string{t.recordName(): record}
}

// shared describes a ConfigMap, which is the index-th bundle.
func (t *Target) shared(index int) certs.SharedBundle {
	writers := t.writers.Of(t.key)
	alone := len(writers) > 0 && len(writers.Others()) == 0
	return certs.SharedBundle{Index: index, Record: t.metadata.Annotations[t.recordName()], WrittenBySlipway: alone}
}

// bundlePath is where a kind keeps its caBundle. Webhook configurations have one per entry.
func (t *Target) bundlePath() []string {
	return map[ref.Resource][]string{
		ref.CRD:        {"spec", "conversion", "webhook", "clientConfig", "caBundle"},
		ref.APIService: {"spec", "caBundle"},
		ref.ConfigMap:  {"data", t.key},
	}[t.ref.Resource]
}

// patch sets the bundle in the target's slots and nothing else, unless the target changed since it was read.
func (t *Target) patch(bundle []byte, record string) (types.PatchType, map[string]any) {
	patch := map[string]any{"metadata": step.Metadata{ResourceVersion: t.metadata.ResourceVersion, Annotations: t.recording(record)}}
	path := t.bundlePath()
	if path == nil {
		var entries []webhookEntry
		for _, s := range t.Slots {
			entries = append(entries, webhookEntry{s.name, Server{CABundle: bundle}})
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
func (t *Target) ignoreRule() string {
	if path := t.bundlePath(); path != nil {
		return "jsonPointers: [/" + strings.Join(path, "/") + "]"
	}
	return "jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle']"
}

// ServedNames are the hosts that the config's server certificates name.
type ServedNames map[string]bool

// Served collects them.
func Served(env step.Env) ServedNames {
	names := ServedNames{}
	for _, c := range env.Config.Certificates {
		if !c.Allows(config.Server) {
			continue
		}
		for _, name := range c.Names(env.Kube.Namespace(), env.Config.ClusterDomain) {
			names[name] = true
		}
		for _, address := range c.IPAddresses {
			names[address.String()] = true
		}
	}
	return names
}

func (n ServedNames) has(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return n[host] || n["*."+parent]
}

// KeepServed drops the slots that someone else's certificate serves. If none is
// left, it says why the target cannot be patched.
func (t *Target) KeepServed(names ServedNames) (unmatched string) {
	if t.ref.Resource == ref.ConfigMap {
		return ""
	}
	var hosts []string
	t.Slots = slices.DeleteFunc(slices.Clone(t.Slots), func(s Slot) bool {
		hosts = append(hosts, s.Host())
		return !names.has(s.Host())
	})
	if len(t.Slots) > 0 {
		return ""
	}
	slices.Sort(hosts)
	return "no certificate names a server that it calls (it calls " + cmp.Or(strings.Join(slices.Compact(hosts), ", "), "none") + ")"
}
