package child

import (
	"slices"
	"testing"

	"github.com/slipway-k8s/slipway/internal/config"
)

func TestChildSeesNoKeyOfTheCASecretButItsOwn(t *testing.T) {
	key := []byte("-----BEGIN EC PRIVATE KEY-----")
	data := map[string][]byte{"ca.crt": nil, "ca.key": key, "ca.key.old": key, "tls.key": key}
	cfg := &config.Config{CA: &config.CA{Secret: "tls", SecretKeys: config.CAKeys{Key: "ca.key"}}}
	if got := harmlessKeys(cfg, data); !slices.Equal(got, []string{"ca.crt"}) {
		t.Errorf("got %v", got)
	}
	cfg.Certificates = []config.Certificate{{Secret: "tls", SecretKeys: config.CertificateKeys{Key: "tls.key"}}}
	if got := harmlessKeys(cfg, data); !slices.Equal(got, []string{"ca.crt", "tls.key"}) {
		t.Errorf("beside a certificate, got %v", got)
	}
}
