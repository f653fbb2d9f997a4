package child

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// A kubelet removes a container when it sees fit, so a server that answers in its words stands in.
func TestLogOfARemovedContainerIsNotWaitedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("unable to retrieve container logs for containerd://0123"))
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Appendf(nil, "{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}", server.URL)
	if err := os.WriteFile(kubeconfig, append([]byte("---\n"), text...), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.Connect(kube.Options{Kubeconfig: kubeconfig, Context: "c", Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	log := &podLog{kube: client, text: &transcript{}, stop: func() {}}
	err = log.finish(t.Context(), new(parse[pod](t, "{metadata: {name: child}, spec: {containers: [{name: shop}]}}")))
	if output := log.text.end(); !errors.Is(err, errLogGone) || output != "" {
		t.Errorf("got %v, and the output %q", err, output)
	}
}
