package objects

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-k8s/slipway/bootstrap/internal/rollout"
	"github.com/slipway-k8s/slipway/bootstrap/internal/secrets"
	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/config"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

// judgeWait returns nil once an awaited object is ready. It corrects kstatus, which
// calls a running Job, a failed pod, an unavailable APIService and a resource with no status Current.
func judgeWait(wait config.Wait, obj *kube.Object) error {
	at := wait.Ref()
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return step.Absent(at)
	}
	if err := judgeKeys(at, obj, wait.Keys); err != nil {
		return err
	}
	// A custom resource may shape its status in any way, and then it has no conditions.
	fields, _ := kube.Decode[struct {
		Status struct {
			Conditions rollout.Conditions `json:"conditions"`
		} `json:"status"`
	}](obj)
	conditions := fields.Status.Conditions
	state, _ := obj.Object["status"].(map[string]any)

	switch failed := conditions.Find("Failed"); {
	case wait.Condition != "":
		return judgeCondition(at, obj, conditions, wait.Condition)
	case at.Resource == ref.Job && failed.Holds():
		return problem.Failed(at.String(), "it failed: %s", cmp.Or(failed.Message, failed.Reason)).
			Fix("read its log with: kubectl -n %s logs job/%s", obj.GetNamespace(), at.Name)
	case at.Resource == ref.Pod && state["phase"] == "Failed":
		return problem.Failed(at.String(), "it failed").Fix("read its log with: kubectl -n %s logs %s", obj.GetNamespace(), at.Name)
	case at.Resource == ref.Job:
		return judgeCondition(at, obj, conditions, "Complete")
	case at.Resource == ref.APIService:
		return judgeCondition(at, obj, conditions, "Available")
	case at.Resource == ref.Deployment || at.Resource == ref.StatefulSet || at.Resource == ref.DaemonSet:
		w, err := rollout.Decode(at, obj)
		if err != nil {
			return err
		}
		// Its rollout is someone else's, so a missed deadline is theirs to judge.
		return w.JudgeRollout()
	case at.Resource.Kind == "" && len(state) == 0:
		return problem.Pending(at.String(), "it has no status yet").Fix("check that its controller is running")
	}
	return rollout.JudgeStatus(at, obj)
}

func judgeKeys(at ref.Ref, obj *kube.Object, keys []string) error {
	var missing []string
	for _, key := range keys {
		text, _, _ := unstructured.NestedString(obj.Object, "data", key)
		binary, _, _ := unstructured.NestedString(obj.Object, "binaryData", key)
		value := []byte(text + binary)
		if at.Resource == ref.Secret {
			value, _ = base64.StdEncoding.DecodeString(text)
		}
		if secrets.IsBlank(value) {
			missing = append(missing, key)
		}
	}
	if len(missing) > 0 {
		return problem.Pending(at.String(), "it has no value for %s", strings.Join(missing, ", ")).
			Fix("check the spelling of keys, and that whatever fills it is running")
	}
	return nil
}

func judgeCondition(at ref.Ref, obj *kube.Object, conditions rollout.Conditions, kind string) error {
	i := slices.IndexFunc(conditions, func(c rollout.Condition) bool { return strings.EqualFold(c.Type, kind) })
	if i < 0 {
		return problem.Pending(at.String(), "it has no condition %s yet", kind).Fix("%s", rollout.DescribeCommand(at, obj.GetNamespace()))
	}
	switch c := conditions[i]; {
	case c.ObservedGeneration != 0 && c.ObservedGeneration < obj.GetGeneration():
		return problem.Pending(at.String(), "its condition %s is about an earlier version of it", kind).Fix("check that its controller is running")
	case !c.Holds():
		cause := strings.TrimSuffix(fmt.Sprintf("its condition %s is %s: %s", kind, c.Status, cmp.Or(c.Message, c.Reason)), ": ")
		return problem.Pending(at.String(), "%s", cause).Fix("%s", rollout.DescribeCommand(at, obj.GetNamespace()))
	}
	return nil
}
