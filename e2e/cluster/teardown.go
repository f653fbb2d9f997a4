package cluster

import (
	"context"
	"os/exec"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tearDown stops what the test left running. Deleting the whole namespace would cost far more than it frees.
func (a *App) tearDown() {
	if a.t.Failed() {
		a.dump()
	}
	ctx := context.Background()
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind + "List"))
		a.Check(a.Client.List(ctx, &list))
		for _, configuration := range list.Items {
			if strings.Contains(configuration.Name, a.Namespace) {
				a.Check(client.IgnoreNotFound(a.Client.Delete(ctx, &configuration)))
			}
		}
	}
	for _, kind := range []client.Object{
		&batchv1.CronJob{}, &batchv1.Job{}, &appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &corev1.Pod{},
	} {
		a.Check(a.Client.DeleteAllOf(ctx, kind, client.InNamespace(a.Namespace), client.GracePeriodSeconds(1), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
}

// dump logs what a person would look at first.
func (a *App) dump() {
	for _, what := range []string{"get deployments,jobs,pods,secrets", "events --types=Warning"} {
		out, _ := exec.Command("kubectl", append(strings.Fields(what), "--namespace", a.Namespace)...).CombinedOutput()
		a.t.Logf("kubectl %s:\n%s", what, tail(string(out), 30))
	}
	for _, pod := range a.Pods("") {
		a.t.Logf("Pod/%s:\n%s", pod.Name, tail(a.Log(pod), 40))
	}
}

func tail(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
