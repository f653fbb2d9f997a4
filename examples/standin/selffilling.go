package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// selfFilling is a webhook that makes its own certificate, as Capsule did. A replica
// that starts without one passes readiness but never listens. The first to fill the
// Secret publishes the CA and exits, so that it alone comes back with a certificate.
func selfFilling(ctx context.Context, args []string) error {
	flags, s := serverFlags("self-filling")
	name := flags.String("name", "", "the name of the Service and of the webhook configuration")
	secret := flags.String("secret", "", "the empty Secret to fill; without it, the replica only waits")
	if err := flags.Parse(args); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		health := server{listen: ":8080"}
		return health.serve(ctx, nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	})
	group.Go(func() error {
		config, err := s.keyPair()
		if err == nil {
			return s.serve(ctx, config, webhookRoutes())
		}
		log.Printf("not serving admission: %v", err)
		if *secret == "" {
			return nil
		}
		return lead(ctx, *name, *secret)
	})
	return group.Wait()
}

// lead returns nil if another replica fills the Secret.
func lead(ctx context.Context, name, secret string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	// An election takes a while, and by then the other replicas have started.
	if err := awaitReplicas(ctx, client, name); err != nil {
		return err
	}
	namespace := os.Getenv("POD_NAMESPACE")
	cert, key, err := selfSigned(name + "." + namespace + ".svc")
	if err != nil {
		return err
	}
	secrets := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(namespace)
	found, err := secrets.Get(ctx, secret, metav1.GetOptions{})
	if err != nil || found.Object["data"] != nil {
		return err
	}
	found.Object["stringData"] = object{"tls.crt": string(cert), "tls.key": string(key), "ca.crt": string(cert)}
	if _, err := secrets.Update(ctx, found, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return err
	}

	patch, err := json.Marshal([]object{{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": cert}})
	if err != nil {
		return err
	}
	webhooks := client.Resource(schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: "validatingwebhookconfigurations"})
	if _, err := webhooks.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	return errors.New("filled the Secret; exiting to load it")
}

func awaitReplicas(ctx context.Context, client dynamic.Interface, name string) error {
	deployments := client.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"})
	for {
		found, err := deployments.Namespace(os.Getenv("POD_NAMESPACE")).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if status, _ := found.Object["status"].(object); status["replicas"] != nil && status["readyReplicas"] == status["replicas"] {
			return nil
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func selfSigned(host string) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "standin"},
		DNSNames:  []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true,
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalPKCS8PrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), nil
}
