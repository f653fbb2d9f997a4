package databases

import (
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// finishGate decides whether a workload can still have a pod that finish would break.
type finishGate struct {
	object string
	// images names the image that status ran in.
	images []string
	// first is for an earlier upgrade's finish. The new pods cannot start before it,
	// so the pods of the image which made that upgrade are allowed too.
	first bool
	// earlier names that image. It is empty if Slipway did not make the upgrade.
	earlier []string
}

// concerns reports whether the workload runs some release of the application.
func (g finishGate) concerns(w rollout.Workload) bool {
	return slices.ContainsFunc(w.Images(), func(image string) bool {
		return slices.ContainsFunc(slices.Concat(g.images, g.earlier), func(own string) bool { return repository(own) == repository(image) })
	})
}

func (g finishGate) allows(images []string) bool {
	return slices.ContainsFunc(images, func(image string) bool {
		return slices.Contains(g.images, image) || slices.Contains(g.earlier, image)
	})
}

// judgeTemplate tells an update that was applied from one that was not, whose rollout also looks complete.
func (g finishGate) judgeTemplate(w rollout.Workload) error {
	if images := w.Images(); !g.allows(images) {
		return problem.Pending(g.object, "finish waits for %s to have the image %s; it has %s", w.Ref, g.images[0], strings.Join(images, ", ")).
			Fix("see whether the installer failed to apply it; if it is meant to run another release, give it databases: []")
	}
	return nil
}

func (g finishGate) judgePods(w rollout.Workload, pods []rollout.Pod) error {
	var presumed []string
	for _, p := range pods {
		name, images := p.Name, p.Images
		switch {
		case p.Deleted != nil:
			// Even with the right name, its image may be an older one under the same tag.
			return problem.Pending(g.object, "finish waits for pod %s of %s to terminate", name, w.Ref).
				Fix("give the run a timeout longer than the pods' terminationGracePeriodSeconds")
		case g.allows(images):
		case g.first && len(g.earlier) == 0 && (presumed == nil || slices.Equal(presumed, images)):
			presumed = images
		case g.first:
			return problem.Pending(g.object, "an earlier upgrade must be finished first, which may break pod %s of %s, on %s", name, w.Ref, strings.Join(images, ", ")).
				Fix("complete the rollout of the release that made that upgrade; or run finish yourself, if that pod can bear it")
		default:
			return problem.Pending(g.object, "finish waits for pod %s of %s to go; it runs %s", name, w.Ref, strings.Join(images, ", ")).
				Fix("see why its rollout has stopped")
		}
	}
	return nil
}

// repository returns an image's name without its tag and digest.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[:colon]
	}
	return image
}
