package certs

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	armour = "-----BEGIN"
	bom    = "\ufeff"
)

func blank(data []byte) bool { return len(bytes.TrimSpace(data)) == 0 }

// placeholder reports whether data is blank, or a word such as "changeme" that
// is too short to be any key or certificate.
func placeholder(data []byte) bool {
	const shortestKey = 40
	data = bytes.TrimSpace(data)
	return len(data) < shortestKey && utf8.Valid(data) && !bytes.Contains(data, []byte(armour))
}

func blocks(data []byte) []*pem.Block {
	var all []*pem.Block
	// Files joined with cat can have a byte order mark before every block.
	rest := bytes.ReplaceAll(data, []byte(bom), nil)
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return all
		}
		all = append(all, block)
	}
}

// parseCertificates returns the certificates that can be read, and an error if
// there are none or one is damaged.
func parseCertificates(data []byte) (certs []*x509.Certificate, err error) {
	all := blocks(data)
	if len(all) < bytes.Count(data, []byte(armour)) {
		err = errors.New("a PEM block is damaged")
	}
	for _, block := range all {
		if block.Type != "CERTIFICATE" {
			continue
		}
		cert, parseErr := x509.ParseCertificate(block.Bytes)
		if parseErr != nil {
			err = parseErr
			continue
		}
		certs = append(certs, cert)
	}
	if len(certs) == 0 && err == nil {
		err = errors.New("it holds no PEM certificate")
	}
	return certs, err
}

func parseKey(data []byte) (crypto.Signer, error) {
	for _, block := range blocks(data) {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		if strings.HasPrefix(block.Type, "ENCRYPTED") || block.Headers["DEK-Info"] != "" {
			return nil, errors.New("it is encrypted")
		}
		// Tools mislabel their keys, so the block's type is not relied on.
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
		return nil, fmt.Errorf("its %s is not PKCS#1, SEC1 or PKCS#8", block.Type)
	}
	return nil, errors.New("it holds no PEM private key")
}

func matches(key crypto.Signer, cert *x509.Certificate) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(cert.PublicKey)
}

func encodeCertificates(certs []*x509.Certificate) []byte {
	var data []byte
	for _, cert := range certs {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return data
}

// holds reports whether data lists exactly these certificates in a way that any client can read.
func holds(data []byte, certs []*x509.Certificate) bool {
	return !bytes.Contains(data, []byte(bom)) && slices.EqualFunc(blocks(data), certs, func(block *pem.Block, cert *x509.Certificate) bool {
		return block.Type == "CERTIFICATE" && bytes.Equal(block.Bytes, cert.Raw)
	})
}

// fingerprint is the SHA-256 fingerprint, as openssl prints it but for colons and case.
func fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}
