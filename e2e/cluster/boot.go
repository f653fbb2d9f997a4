package cluster

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

// NodeIP is where pods reach a server that a test runs. The files in config repeat it.
const NodeIP = "10.244.0.1"

const (
	serviceRange = "10.96.0.0/16"
	kubeconfig   = state + "/kubeconfig"
)

//go:embed config
var configFiles embed.FS

func (n *node) boot() error {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	n.startArgoCD = sync.OnceValue(n.argoCD)
	n.startPostgres = sync.OnceValues(func() (*testenv.Postgres, error) {
		return testenv.StartPostgres("listen_addresses=*", "log_statement=mod", "log_line_prefix=%u ")
	})

	files, err := fs.Sub(configFiles, "config")
	if err != nil {
		return err
	}
	if err := errors.Join(os.CopyFS(state, files), n.setEnvironment(), writeCredentials()); err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(n.controlPlane)
	both.Go(n.containerRuntime)
	if err := both.Wait(); err != nil {
		return err
	}
	return n.kubelet()
}

// setEnvironment puts the pinned tools on PATH, and keeps every program away from the user's own settings.
func (n *node) setEnvironment() error {
	argocd, err := testenv.FindTool("argocd")
	// Of the old versions only Argo CD is used here: the kubelet may not be newer than the API server.
	if err := errors.Join(err, os.Unsetenv("SLIPWAY_VERSIONS")); err != nil {
		return err
	}
	kubelet, err := testenv.FindTool("kubelet")
	if err != nil {
		return err
	}
	path := strings.Join([]string{state + "/bin", filepath.Join(n.root, buildStage, "out"), filepath.Dir(kubelet), os.Getenv("PATH"), "/usr/sbin", "/sbin"}, ":")
	tools := filepath.Dir(filepath.Dir(kubelet))
	os.Clearenv()
	return errors.Join(
		os.Setenv("PATH", path), os.Setenv("SLIPWAY_TOOLS", tools), os.Setenv("KUBECONFIG", kubeconfig),
		os.Setenv("HOME", state), os.Setenv("TMPDIR", state+"/tmp"),
		// The programs' memory is plentiful and their processor time is not.
		os.Setenv("GOGC", "400"),
		os.Mkdir(state+"/tmp", 0o755), os.Mkdir(state+"/bin", 0o755), os.Symlink(argocd, state+"/bin/argocd"),
	)
}

func writeCredentials() error {
	addresses := []net.IP{net.ParseIP(NodeIP), net.ParseIP("10.96.0.1")}
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", addresses, []string{"kubernetes.default.svc"})
	if err != nil {
		return err
	}
	token := rand.Text()
	return write(map[string]string{
		"api.crt":    string(chain),
		"api.key":    string(key),
		"tokens.csv": token + ",admin,admin,system:masters\n",
		"kubeconfig": fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: e2e
contexts: [{name: e2e, context: {cluster: e2e, user: admin}}]
clusters: [{name: e2e, cluster: {server: "https://127.0.0.1:6443", certificate-authority: %s/api.crt}}]
users: [{name: admin, user: {token: %s}}]
`, state, token),
	})
}

func (n *node) controlPlane() error {
	if err := n.connect(); err != nil {
		return err
	}
	if err := n.daemon("etcd", "etcd --data-dir etcd --heartbeat-interval 500 --election-timeout 2500", nil); err != nil {
		return err
	}
	err := n.daemon("kube-apiserver", `kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address `+NodeIP+`
		--tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens.csv --authorization-mode RBAC
		--service-account-issuer https://kubernetes.default.svc --service-account-key-file api.key --service-account-signing-key-file api.key
		--service-cluster-ip-range `+serviceRange+` --kubelet-preferred-address-types InternalIP
		--enable-priority-and-fairness=false --profiling=false --disable-admission-plugins TaintNodesByCondition
		--audit-policy-file audit-policy.yaml --audit-log-maxsize 10000 --audit-log-path `+n.auditLog(),
		func() error { return n.api.RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error() })
	if err != nil {
		return err
	}
	n.watchGrants()
	const unelected = " --kubeconfig kubeconfig --leader-elect=false --secure-port 0"
	return errors.Join(
		script("kubectl create -f "+state+"/schedules.yaml"),
		n.daemon("kube-controller-manager", "kube-controller-manager"+unelected+` --kube-api-qps 500 --kube-api-burst 500
			--service-account-private-key-file api.key --root-ca-file api.crt
			--controllers deployment,replicaset,statefulset,daemonset,job,cronjob,ttl-after-finished,garbagecollector,podgc,namespace,resourcequota,serviceaccount,root-ca-cert-publisher,endpoint,endpointslice,clusterrole-aggregation`, nil),
		n.daemon("kube-scheduler", "kube-scheduler"+unelected, nil),
	)
}

func (n *node) connect() (err error) {
	if n.config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	n.config.QPS, n.config.WarningHandler = -1, rest.NoWarnings{}
	if err := apiextensionsv1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	if n.api, err = kubernetes.NewForConfig(n.config); err != nil {
		return err
	}
	n.client, err = client.NewWithWatch(n.config, client.Options{})
	return err
}

func (n *node) containerRuntime() error {
	if err := n.daemon("containerd", "containerd --config containerd.toml", func() error { return script("ctr version") }); err != nil {
		return err
	}
	return n.loadImages()
}

func (n *node) kubelet() error {
	const identity = " --kubeconfig kubeconfig --hostname-override node"
	return errors.Join(
		n.daemon("kube-proxy", "kube-proxy"+identity+" --cluster-cidr 10.244.0.0/16 --conntrack-max-per-core 0 --iptables-min-sync-period 0s", nil),
		n.daemon("coredns", "coredns -conf Corefile", nil),
		n.daemon("kubelet", "kubelet"+identity+" --config kubelet.yaml --housekeeping-interval 10m --node-ip "+NodeIP, n.schedulable),
	)
}

func (n *node) schedulable() error {
	var found corev1.Node
	if err := n.client.Get(context.Background(), client.ObjectKey{Name: "node"}, &found); err != nil {
		return err
	}
	for _, condition := range found.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return errors.New("the node is not ready")
}

// daemon starts a command line in the state folder, and waits until it is ready.
func (n *node) daemon(name, line string, ready func() error, env ...string) error {
	file, err := os.Create(filepath.Join(n.logs, name+".log"))
	if err != nil {
		return err
	}
	defer file.Close()
	argv := strings.Fields(line)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = state, file, file, append(os.Environ(), env...)
	process, err := testenv.Start(cmd)
	if err != nil {
		return fmt.Errorf("%w (run hack/tools.sh e2e)", err)
	}
	go func() {
		fmt.Fprintf(os.Stderr, "cluster: %s exited with status %d; see %s\n", name, process.Wait(), file.Name())
	}()
	if ready == nil {
		return nil
	}
	return process.Await(ready)
}
