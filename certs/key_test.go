package certs

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os/exec"
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
	"github.com/slipway-k8s/slipway/internal/test/testenv/pki"
)

func TestKeyHasTheAlgorithmAndEncodingAskedFor(t *testing.T) {
	parsers := map[string]func([]byte) (any, error){
		"RSA PRIVATE KEY": func(der []byte) (any, error) { return x509.ParsePKCS1PrivateKey(der) },
		"EC PRIVATE KEY":  func(der []byte) (any, error) { return x509.ParseECPrivateKey(der) },
		"PRIVATE KEY":     x509.ParsePKCS8PrivateKey,
	}
	for _, c := range []struct {
		algorithm      Algorithm
		encoding       Encoding
		block, openssl string
	}{
		{"", "", "PRIVATE KEY", "P-256"},
		{"", PKCS1, "EC PRIVATE KEY", "P-256"},
		{ECDSAP384, PKCS1, "EC PRIVATE KEY", "P-384"},
		{ECDSAP521, PKCS8, "PRIVATE KEY", "P-521"},
		{RSA2048, "", "RSA PRIVATE KEY", "2048 bit"},
		{RSA3072, PKCS8, "PRIVATE KEY", "3072 bit"},
		{RSA4096, PKCS1, "RSA PRIVATE KEY", "4096 bit"},
		{Ed25519, "", "PRIVATE KEY", "ED25519"},
		{Ed25519, PKCS1, "PRIVATE KEY", "ED25519"},
	} {
		t.Run(string(c.algorithm)+" "+string(c.encoding), func(t *testing.T) {
			s := newScene(t)
			s.spec.Leaves[0].Algorithm, s.spec.Leaves[0].Encoding = c.algorithm, c.encoding
			s.installed().want()
			s.wantTrusted(1)
			block, _ := pem.Decode(s.state.Leaves[0].Key)
			if _, err := parsers[c.block](block.Bytes); err != nil || block.Type != c.block {
				t.Errorf("want a %s, got a %s: %v", c.block, block.Type, err)
			}
			openssl := exec.Command(testenv.Tool(t, "openssl"), "pkey", "-noout", "-text_pub")
			openssl.Stdin = bytes.NewReader(s.state.Leaves[0].Key)
			if out, err := openssl.CombinedOutput(); err != nil || !strings.Contains(string(out), c.openssl) {
				t.Errorf("want %s: %v\n%s", c.openssl, err, out)
			}
		})
	}
}

func TestTakenOverCertificateIsReissuedOnlyIfItDiffersFromWhatIsAsked(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	// cert-manager's defaults: RSA-2048 in PKCS#1, and no extended key usage.
	root := pki.Root()
	theirs := root.Sign(key, &x509.Certificate{DNSNames: []string{host}})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	for name, c := range map[string]struct {
		algorithm Algorithm
		encoding  Encoding
		writes    []string
	}{
		"nothing asked":  {},
		"the same":       {RSA2048, PKCS1, nil},
		"other kind":     {ECDSAP256, "", []string{"leaf: its key was RSA-2048"}},
		"other size":     {RSA3072, "", []string{"leaf: its key was RSA-2048"}},
		"other encoding": {RSA2048, PKCS8, []string{"leaf: its key was stored as PKCS1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.state.CA = CAState{Certs: root.CertPEM(), Key: root.KeyPEM()}
			s.state.Leaves[0] = LeafState{theirs.CertPEM(), keyPEM, root.CertPEM()}
			s.want("ca: adopted", "bundle")
			l := &s.spec.Leaves[0]
			l.Algorithm, l.Encoding, l.Client, l.Unrestricted = c.algorithm, c.encoding, true, true
			s.want(c.writes...)
			s.want()
		})
	}
}

func TestUnrestrictedCertificateListsNoUsage(t *testing.T) {
	s := newScene(t).installed()
	s.spec.Leaves[0].Unrestricted = true
	s.want("leaf: its usages were restricted")
	if usages := s.leaf().ExtKeyUsage; len(usages) > 0 {
		t.Errorf("it lists %v", usages)
	}
	s.want()
	s.spec.Leaves[0].Unrestricted = false
	s.want("leaf: its usages changed")
}
