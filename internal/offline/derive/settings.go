package derive

import (
	"cmp"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/offline/guess"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// Rotator is a workload that renews its certificate by itself.
type Rotator struct {
	Workload *model.Object
	Setting  string
}

// Rotators returns those that use a Secret.
func Rotators(r *model.Chart, secret ref.Ref) (all []Rotator) {
	for _, workload := range r.WorkloadsUsing(secret) {
		for _, c := range workload.Pod.Containers() {
			for _, s := range guess.Flags(guess.Argv(c)) {
				on, err := strconv.ParseBool(cmp.Or(s.Value, "true"))
				if err == nil && guess.Says(s.Name, "cert", "certs", "certificate") && guess.Says(s.Name, "rotation", "rotator") && on != guess.Says(s.Name, "disable", "no") {
					all = append(all, Rotator{workload, s.String()})
				}
			}
		}
	}
	return all
}

func (d *draft) writesWebhooks(o *model.Object) bool {
	return d.MayWrite(o, ref.ValidatingWebhook.Named("", "")) || d.MayWrite(o, ref.MutatingWebhook.Named("", ""))
}
