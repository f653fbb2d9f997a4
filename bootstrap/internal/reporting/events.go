package reporting

import (
	"context"
	"crypto/rand"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/ref"
	"github.com/slipway-k8s/slipway/internal/report"
	"github.com/slipway-k8s/slipway/internal/status"
)

// mostEvents keeps a large install from burying its namespace's other Events.
const mostEvents = 20

// events puts the failures first, in case time runs out.
func events(outcomes []report.Outcome, run status.Run) []corev1.Event {
	var all []corev1.Event
	for _, failure := range run.Failures {
		all = append(all, corev1.Event{Type: corev1.EventTypeWarning, Reason: "SlipwayFailed", Message: failure.String()})
	}
	for _, o := range outcomes {
		if action := string(o.Action); o.Action.Changes() && len(all) < mostEvents {
			message := strings.TrimSuffix(o.Object+" "+action+": "+o.Reason, ": ")
			all = append(all, corev1.Event{Type: corev1.EventTypeNormal, Reason: strings.ToUpper(action[:1]) + action[1:], Message: message})
		}
	}
	return all
}

// writeEvents attaches each to the report's ConfigMap, and failures also to the affected objects.
func writeEvents(ctx context.Context, env step.Env, all []corev1.Event, affected []corev1.ObjectReference) error {
	if len(all) == 0 {
		return nil
	}
	// kubectl describe finds an object's Events by its UID.
	own := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Name: env.Config.Report.ConfigMap}
	if obj, _ := env.Kube.Get(ctx, env.Config.Report.Ref()); obj != nil {
		own.UID = obj.GetUID()
	}
	for _, event := range all {
		subjects := []corev1.ObjectReference{own}
		if event.Type == corev1.EventTypeWarning {
			subjects = append(subjects, affected...)
		}
		for _, subject := range subjects {
			event.InvolvedObject, event.InvolvedObject.Namespace = subject, env.Kube.Namespace()
			event.Source.Component, event.Count = kube.FieldManager, 1
			event.FirstTimestamp, event.LastTimestamp = metav1.Now(), metav1.Now()
			// The name is chosen once, so that a lost response cannot make two.
			at := ref.Event.Named("", "slipway-"+strings.ToLower(rand.Text()))
			if err := env.Until(ctx, func() error { return env.Kube.Post(ctx, at, event) }); err != nil {
				return err
			}
		}
	}
	return nil
}
