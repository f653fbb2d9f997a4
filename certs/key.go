package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
)

// Algorithm is the kind and size of a key.
type Algorithm string

// The algorithms.
const (
	RSA2048   Algorithm = "RSA-2048"
	RSA3072   Algorithm = "RSA-3072"
	RSA4096   Algorithm = "RSA-4096"
	ECDSAP256 Algorithm = "ECDSA-P256"
	ECDSAP384 Algorithm = "ECDSA-P384"
	ECDSAP521 Algorithm = "ECDSA-P521"
	Ed25519   Algorithm = "Ed25519"
)

// Encoding is the form in which a key is stored.
type Encoding string

// The encodings. As in cert-manager, PKCS1 stands for SEC1 with an ECDSA key, and an Ed25519 key is always PKCS8.
const (
	PKCS1 Encoding = "PKCS1"
	PKCS8 Encoding = "PKCS8"
)

const pkcs8Type = "PRIVATE KEY"

func (s CASpec) algorithm() Algorithm {
	if s.RSA {
		return RSA2048
	}
	return ECDSAP256
}

func (a Algorithm) isRSA() bool { return strings.HasPrefix(string(a), "RSA-") }

func (a Algorithm) generate() (crypto.Signer, error) {
	if bits, known := map[Algorithm]int{RSA2048: 2048, RSA3072: 3072, RSA4096: 4096}[a]; known {
		return rsa.GenerateKey(rand.Reader, bits)
	}
	curves := map[Algorithm]elliptic.Curve{ECDSAP256: elliptic.P256(), ECDSAP384: elliptic.P384(), ECDSAP521: elliptic.P521()}
	if curve, known := curves[a]; known {
		return ecdsa.GenerateKey(curve, rand.Reader)
	}
	if a != Ed25519 {
		return nil, fmt.Errorf("%q is not a key algorithm", a)
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}

func algorithmOf(cert *x509.Certificate) Algorithm {
	switch key := cert.PublicKey.(type) {
	case *rsa.PublicKey:
		return Algorithm(fmt.Sprintf("RSA-%d", key.N.BitLen()))
	case *ecdsa.PublicKey:
		return Algorithm(fmt.Sprintf("ECDSA-P%d", key.Params().BitSize))
	}
	return Algorithm(cert.PublicKeyAlgorithm.String())
}

func encodingOf(keyPEM []byte) Encoding {
	if slices.ContainsFunc(blocks(keyPEM), func(block *pem.Block) bool { return block.Type == pkcs8Type }) {
		return PKCS8
	}
	return PKCS1
}

// newKey takes an empty encoding for the usual one.
func newKey(algorithm Algorithm, encoding Encoding) (crypto.Signer, []byte, error) {
	key, err := algorithm.generate()
	if err != nil {
		return nil, nil, err
	}
	if algorithm.isRSA() {
		encoding = cmp.Or(encoding, PKCS1) // software old enough to need RSA tends to need PKCS#1 too
	}
	block := &pem.Block{Type: pkcs8Type}
	if rsaKey, isRSA := key.(*rsa.PrivateKey); isRSA && encoding == PKCS1 {
		block.Type, block.Bytes = "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)
	} else if ecKey, isEC := key.(*ecdsa.PrivateKey); isEC && encoding == PKCS1 {
		block.Type = "EC PRIVATE KEY"
		block.Bytes, err = x509.MarshalECPrivateKey(ecKey)
	} else {
		block.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
	}
	return key, pem.EncodeToMemory(block), err
}
