package rights

import (
	"strings"

	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// need is one reason to touch an object, with the verbs that it takes in each mode.
type need struct {
	// name is how the chart asks for it.
	name string
	// cause and object are its row in docs/chart.md.
	cause, object        string
	sync, prepare, renew string
}

// write creates with a server-side apply, the one way of creating that RBAC can limit by name.
const write = "get create patch"

var (
	generated     = need{"generated", "`secrets`", "the Secret", write, write, "get"}
	readers       = need{"readers", "`secrets`", "all pods beside the Secret", "list", "list", ""}
	stored        = need{"stored", "`ca`, `certificates`, a ConfigMap in `caBundles`", "the object", write, write, write}
	bundle        = need{"bundle", "other `caBundles`", "the object", "get patch", "get patch", "get patch"}
	awaitedBundle = need{"awaitedBundle", "the same, unless `optional`", "the object", "watch", "", ""}
	awaited       = need{"awaited", "`waitFor`", "the object", "get watch", "get watch", ""}
	credential    = need{"credential", "a `connection` value from a Secret", "the Secret", "get", "get", ""}

	source      = need{"source", "`from`", "the workload", "get watch", "", ""}
	childJob    = need{"childJob", "`from`", "its child Job", write + " delete", "", ""}
	childPods   = need{"childPods", "`from`", "all pods", "list watch", "", ""}
	childLogs   = need{"childLogs", "`from`", "all pods' logs", "get", "", ""}
	childEvents = need{"childEvents", "`from`", "all Events", "list", "", ""}
	record      = need{"record", "`commands.status`", "the ConfigMap that records the work", write, write, ""}
	oldPods     = need{"oldPods", "`commands.finish`, with `workloads`", "all pods beside the workloads", "list watch", "list watch", ""}
	ownPod      = need{"ownPod", "the same, without `from`", "all pods beside the Job", "list", "list", ""}

	podTemplate  = need{"podTemplate", "`tasks[].template`", "the PodTemplate", "get", "", ""}
	templateJob  = need{"templateJob", "`tasks[].template`", "the Job of its name", write + " watch delete", "", ""}
	templatePods = need{"templatePods", "`tasks[].template`", "all pods and Events", "list", "", ""}
	taskRecord   = need{"taskRecord", "`taskRecord`", "its ConfigMap", write, "", ""}

	object   = need{"object", "`objects`", "the object", write, write, ""}
	bypassed = need{"bypassed", "`bypassWebhooks`", "the webhook configuration", "get patch", "get patch", ""}
	dryRun   = need{"dryRun", "`bypassWebhooks`", "all of the object's kind, for a dry run", "create", "", ""}

	workload       = need{"workload", "`workloads` by name", "the workload", "get patch watch", "get patch", "get patch watch"}
	selected       = need{"selected", "`workloads` by selector", "all of that kind", "get list patch watch", "list patch", "get list patch watch"}
	workloadPods   = need{"workloadPods", "any `workloads`", "all pods", "list", "", "list"}
	workloadSecret = need{"workloadSecret", "`workloads[].secrets`", "the Secret", "get", "get", "get"}

	hold        = need{"hold", "`hold`", "its ConfigMap", write, write, write}
	heldPods    = need{"heldPods", "`hold`", "all pods beside the workloads", "list", "list", "list"}
	keyUsers    = need{"keyUsers", "`hold`", "all pods and ReplicaSets beside the Job", "list", "list", "list"}
	stoppedPods = need{"stoppedPods", "`hold`, with a workload that can be held", "all pods", "delete", "", ""}
	wokenPods   = need{"wokenPods", "the same, unless `hold.wake` is false", "all pods", "patch", "", "patch"}
	verified    = need{"verified", "`verify`", "its targets, and all Services", "get", "", "get"}
	endpoints   = need{"endpoints", "`verify`", "all EndpointSlices", "list", "", "list"}
	report      = need{"report", "`report`", "its ConfigMap", write, write, write}
	eventTrail  = need{"eventTrail", "`report.events`", "all Events", "create", "create", "create"}
	release     = need{"release", "any, but not in the `preInstall` hook", "the config's ConfigMap", "get", "get", "get"}
)

// podLog is a subresource, which no config can name.
var podLog = ref.Resource{Kind: "PodLog", Version: "v1", Plural: "pods/log"}

func (n need) verbs(mode config.Mode) []string {
	switch mode {
	case config.Sync:
		return strings.Fields(n.sync)
	case config.Prepare:
		return strings.Fields(n.prepare)
	case config.Renew:
		return strings.Fields(n.renew)
	}
	return nil
}
