package bootstrap_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-k8s/slipway/internal/test/testenv"
)

const withClaim = `
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: shop, image: "example.com/shop:1", resources: {requests: {cpu: 400m}}, volumeMounts: [{name: uploads, mountPath: /uploads}]}]
      volumes: [{name: uploads, persistentVolumeClaim: {claimName: data}}]`

func TestFromWithoutVolumesGivesAnEmptyFolder(t *testing.T) {
	a := newApp(t, taskFrom("withoutVolumes: [uploads]"))
	a.Apply(idleShop)
	a.Patch("Deployment/shop", withClaim)
	if spec := a.runToSeeChild().Spec; spec.Volumes[0].EmptyDir == nil || spec.Containers[0].VolumeMounts[0].MountPath != "/uploads" || spec.Affinity != nil {
		t.Errorf("the child is %+v", spec)
	}

	a.edit("uploads", "data")
	a.start("run").exits(1, `Deployment/shop: has no volume named "data"`, "[uploads]")
}

// The scheduler is real. The test plays the kubelets, and the controller that attaches volumes.
func TestChildIsScheduledWhereItsClaimIs(t *testing.T) {
	t.Parallel()
	a := &app{Space: namespaceWithScheduler(t), t: t, config: clonedTask}
	a.id = a.Grant(a.config)
	addNode := func(name string, cpus int) {
		a.Apply(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s.example}}}", name))
		a.Patch("nodes/"+name, fmt.Sprintf(`{status: {allocatable: {cpu: "%d", memory: 1Gi, pods: "10"}}}`, cpus), "status")
	}
	on := func(node string) func(corev1.Pod) bool {
		return func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }
	}
	succeed := func(run *job, child corev1.Pod) {
		a.Patch("Pod/"+child.Name, "{status: {phase: Succeeded, containerStatuses: [{name: shop, state: {terminated: {exitCode: 0}}}]}}", "status")
		run.exits(0, reported("task/admin ran"))
	}
	addNode("small", 1)
	a.Apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: disks.example.com, volumeHandle: data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: data}
---` + idleShop)
	a.Patch("Deployment/shop", withClaim+"\n  replicas: 1")
	a.Patch("Pod/"+a.awaitPod("app=shop", on("small")).Name, "{status: {phase: Running, podIP: 127.0.0.2, podIPs: [{ip: 127.0.0.2}]}}", "status")
	addNode("empty", 64)

	run := a.start("run")
	succeed(run, a.awaitPod("slipway/child", on("small")))

	// With no room there, the child tries another node, since the claim might be one that nodes can share.
	a.Patch("nodes/small", "{spec: {unschedulable: true}}")
	run = a.start("run")
	stuck := a.awaitPod("slipway/child", on("empty"))
	a.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Event
metadata: {name: attach}
involvedObject: {kind: Pod, namespace: $NS, name: %s, uid: %s}
type: Warning
reason: FailedAttachVolume
message: Multi-Attach error for volume "data"`, stuck.Name, stuck.UID))
	run.says(taskChild+" moves to Node/small", "cannot start in "+taskChild+": Unschedulable")
	a.Patch("nodes/small", "{spec: {unschedulable: false}}")
	succeed(run, a.awaitPod("slipway/child", on("small")))
}

// namespaceWithScheduler is on a control plane of its own, since other tests would notice more nodes.
func namespaceWithScheduler(t *testing.T) *testenv.Space {
	t.Helper()
	cluster, err := testenv.StartControlPlane()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	scheduler, err := testenv.StartTool(t.TempDir(), "kube-scheduler", "--kubeconfig", cluster.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(scheduler.Stop)
	return cluster.Namespace(t)
}
