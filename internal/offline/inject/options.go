package inject

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/problem"
)

// ExternalRenewal is the Options.Renewal that says that something else reruns Slipway in time.
const ExternalRenewal = "external"

// Installer is the --installer flag.
type Installer string

// The installers.
const (
	ArgoCD  Installer = "argocd"
	Flux    Installer = "flux"
	Helm    Installer = "helm"
	Kubectl Installer = "kubectl"
)

// CheckedAs returns the installers that lint should check for. With none, it goes by the manifests.
func (i Installer) CheckedAs() []timeline.Installer {
	switch i {
	case "":
		return nil
	case Kubectl:
		// It too ignores hooks and waves.
		return []timeline.Installer{timeline.Flux}
	}
	return []timeline.Installer{timeline.Installer(i)}
}

// Options are the flags of slipway inject. Only Image is required.
type Options struct {
	// Config is the text of a config, and ConfigName its name in errors. If it is nil, one is derived.
	Config     []byte
	ConfigName string
	// Values is the text of some of the chart's values, and ValuesName its name in errors.
	Values     []byte
	ValuesName string

	Image           string
	Name, Namespace string
	RunID           string
	// Installer is what applies the output. If it is empty, the output suits any, and is equal for equal input.
	Installer Installer
	// RotationOff says that no operator fills the config's Secrets, though one may.
	RotationOff bool
	// AllowRemoval has the objects, as Kind/name, of which no live release would lose a value.
	AllowRemoval []string
	// TakeJobs and LeaveJobs name the Jobs that a derived config makes tasks of, or does not, whatever lint finds.
	TakeJobs, LeaveJobs []string

	// The rest are short for some of the values. Renewal is a cron schedule, or ExternalRenewal.
	HoldImage, Renewal                   string
	PullSecrets                          []string
	MigrationsConfigMap, MigrationsImage string
}

// Check refuses flags that make no sense.
func (o Options) Check() error {
	switch {
	case o.Image == "":
		return problem.Invalid("", "no image").Fix("name the one that you pushed, with --image REGISTRY/slipway:TAG")
	case strings.ContainsAny(o.Image+o.HoldImage+o.MigrationsImage, " \t\r\n"):
		return problem.Invalid("", "an image's name holds a space").Fix("write it as REGISTRY/NAME:TAG")
	case o.Config != nil && len(o.TakeJobs)+len(o.LeaveJobs) > 0:
		return problem.Invalid("", "--take-job and --leave-job are for a derived config, and -f names another").
			Fix("give the config a task whose template is the Job's name, or leave that task out")
	case o.MigrationsConfigMap != "" && o.MigrationsImage != "":
		return problem.Invalid("", "--migrations-configmap and --migrations-image are both mounted at /migrations").Fix("keep one")
	case o.Renewal != ExternalRenewal && !isSchedule(o.Renewal):
		return problem.Invalid("--renewal", "%q is not a cron schedule", o.Renewal).
			Fix("write five fields in quotes, such as '17 3 * * *', or %s", ExternalRenewal)
	}
	for _, flag := range [][2]string{{"--name", o.Name}, {"--namespace", o.Namespace}} {
		if flag[1] != "" && len(validation.IsDNS1123Label(flag[1])) > 0 {
			return problem.Invalid(flag[0], "%q is not a valid name", flag[1]).Fix("use up to 63 lower-case letters, digits and '-'")
		}
	}
	return nil
}

func isSchedule(text string) bool {
	return text == "" || strings.HasPrefix(text, "@") || len(strings.Fields(text)) == 5
}
