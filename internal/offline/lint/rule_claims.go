package lint

import (
	"fmt"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/slipway-k8s/slipway/internal/offline/kit"
	"github.com/slipway-k8s/slipway/internal/offline/manifest"
	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
)

// claimWaitsForPod finds claims that stay Pending until their first pod exists, in a wave that Argo CD does not leave before
// they are bound.
func claimWaitsForPod(t *timeline.Timeline) []verdict {
	var verdicts []verdict
	for _, claim := range kit.Filter(t.Objects, func(o *model.Object) bool { return o.StorageClass != "" && t.Engine == timeline.ArgoCD }) {
		classes := t.Chart.Find(storagev1.GroupName, "StorageClass", "", claim.StorageClass)
		users := t.Chart.Users(manifest.Need{Kind: claim.Kind, Name: claim.Name}, claim.Namespace)
		if len(classes) == 0 || !classes[0].BindsLate ||
			!kit.Every(users, func(user *model.Object) bool { return t.Precedes(claim, user) }) {
			continue
		}
		verdicts = append(verdicts, verdict{
			rule: ClaimWaitsForPod, objects: []*model.Object{claim, users[0], classes[0]},
			why: fmt.Sprintf("%s is bound only once a pod uses it, and Argo CD waits for that before it applies %s. A first install hangs.",
				t.At(claim), t.At(users[0])),
			fix: fmt.Sprintf("Apply the claim in the same phase and wave as %s.", users[0]),
		})
	}
	return verdicts
}
