package child

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway-k8s/slipway/internal/kube"
)

// A kubelet removes a container when it sees fit, so a server that answers in its words stands in.
func TestLogOfARemovedContainerIsNotWaitedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("unable to retrieve container logs for containerd://0123"))
	}))
	defer server.Close()
	client, err := kube.New(&rest.Config{Host: server.URL}, kube.Options{Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	log := &podLog{kube: client, text: &transcript{}, stop: func() {}}
	err = log.finish(t.Context(), new(parse[pod](t, "{metadata: {name: child}, spec: {containers: [{name: shop}]}}")))
	if output := log.text.end(); !errors.Is(err, errLogGone) || output != "" {
		t.Errorf("got %v, and the output %q", err, output)
	}
}
