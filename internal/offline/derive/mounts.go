package derive

import (
	"cmp"
	"slices"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// mount is a Secret as one container of a workload sees it.
type mount struct {
	guess.Mount
	workload *model.Object
	secret   ref.Ref
}

func mountsOf(workload *model.Object) (all []mount) {
	for _, m := range guess.SecretMounts(workload.Pod) {
		all = append(all, mount{m, workload, ref.Secret.Named(workload.Namespace, m.Name)})
	}
	return all
}

// keysInUse returns the keys of a Secret that its workloads name.
func (d *draft) keysInUse(secret ref.Ref) (keys config.CertificateKeys) {
	for _, m := range d.mountsOfSecret(secret) {
		keys = firstKeys(keys, m.Keys())
	}
	return keys
}

func (d *draft) mountsOfSecret(secret ref.Ref) (all []mount) {
	for _, workload := range d.WorkloadsUsing(secret) {
		all = append(all, slices.DeleteFunc(mountsOf(workload), func(m mount) bool { return m.secret != secret })...)
	}
	return all
}

// firstKeys takes each name from the first set that has it.
func firstKeys(sets ...config.CertificateKeys) (keys config.CertificateKeys) {
	for _, set := range sets {
		keys = config.CertificateKeys{Cert: cmp.Or(keys.Cert, set.Cert), Key: cmp.Or(keys.Key, set.Key), CA: cmp.Or(keys.CA, set.CA)}
	}
	return keys
}
