package bootstrap_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const (
	webhookRef = "ValidatingWebhookConfiguration/$NS"

	certificateConfig = `
ca: {secret: ca}
certificates: [{secret: tls, services: [shop]}]
`
	// awaiting makes every run await the rollouts.
	awaiting      = "verify: {mode: required}\n"
	webhookConfig = certificateConfig + `
caBundles: [` + webhookRef + `]
verify: {mode: disabled}
`
)

// webhookYAML guards the creation of this namespace's ConfigMaps that have the label "guarded".
func webhookYAML(clientConfig string) string {
	return `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
  - name: shop.example.com
    clientConfig: {` + clientConfig + `}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    matchConditions: [{name: theirs, expression: "true"}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    objectSelector: {matchExpressions: [{key: guarded, operator: Exists}]}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
`
}

const shopService = "service: {namespace: $NS, name: shop}"

func (a *app) webhook() registrationv1.ValidatingWebhook {
	a.t.Helper()
	return testenv.As[registrationv1.ValidatingWebhookConfiguration](a.t, a.Get(webhookRef)).Webhooks[0]
}

// workloadYAML mounts a Secret. More fields of its spec may follow.
func workloadYAML(kind, name, secret string, spec ...string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, labels: {part-of: shop}}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: app, image: example.com/app}]
      volumes: [{name: tls, secret: {secretName: %[3]s}}]
  %[4]s
`, kind, name, secret, strings.Join(spec, "\n  "))
}

// wantRollouts counts how often a workload's spec was changed.
func (a *app) wantRollouts(workload string, want int64) {
	a.t.Helper()
	if got := a.Get(workload).GetGeneration() - 1; got != want {
		a.t.Errorf("%s was restarted %d times, want %d", workload, got, want)
	}
}

// service makes the Service shop, and returns the address at which the API server calls it.
func (a *app) service() (ip string, port int) {
	a.t.Helper()
	port, err := testenv.FreePort()
	if err != nil {
		a.t.Fatal(err)
	}
	applied := a.Apply(fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [{name: other, port: 1}, {name: tls, port: %d}]}}", port))
	return testenv.As[corev1.Service](a.t, applied[0]).Spec.ClusterIP, port
}

func shopServiceAt(port int) string {
	return fmt.Sprintf("service: {namespace: $NS, name: shop, port: %d}", port)
}

// serve answers admission requests, each on a new connection, with a key pair that
// it reads once. It denies objects whose label "guarded" is "invalid".
func (a *app) serve(ip string, port int, certPEM, keyPEM []byte, options ...func(*tls.Config)) (stop func()) {
	a.t.Helper()
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		a.t.Fatal(err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	for _, option := range options {
		option(config)
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(port)), config)
	if err != nil {
		a.t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(review), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(listener) }()
	stop = func() { _ = listener.Close() }
	a.t.Cleanup(stop)
	return stop
}

func review(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var object metav1.PartialObjectMetadata
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &object) != nil {
		http.Error(w, "not a review", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: object.Labels["guarded"] != "invalid", Result: &metav1.Status{Message: "it is invalid"},
	}
	_ = json.NewEncoder(w).Encode(review)
}

// askWebhook has the API server call the webhook, and returns nil if it answered.
func (a *app) askWebhook() error {
	probe := &testenv.Object{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	probe.SetName("probe")
	probe.SetLabels(map[string]string{"guarded": "invalid"})
	_, err := a.Cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(a.Name).
		Create(context.Background(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && strings.Contains(err.Error(), "it is invalid") {
		return nil
	}
	return fmt.Errorf("the webhook did not answer: %w", err)
}

// awaitFailClosed waits until the webhook, which is down, blocks other people's writes.
func (a *app) awaitFailClosed() {
	a.t.Helper()
	testenv.Eventually(a.t, func() error {
		if err := a.askWebhook(); err == nil || !strings.Contains(err.Error(), "failed calling webhook") {
			return fmt.Errorf("not blocked: %w", err)
		}
		return nil
	})
}
