package lint

import (
	"testing"
)

func TestJobNameChanges(t *testing.T) {
	var cases []testCase
	for _, name := range []string{"a-20310405060708", "a-203104050607", "a-20310405-060708", "a-2031-04-05t06-07-08", "a-1932789600", "2031.04.05.06.07-a",
		"a20310405060708", "a-2031-04-05-06", "a-12-29-2031-06-07", "a-2031-apr-05-06-07", "a-1932789600123456789"} {
		cases = append(cases, testCase{name: name, input: chart(job(name, "", "")), want: lines("warning job-name-changes [argocd] Job/" + name)})
	}
	run(t, append(cases, []testCase{
		{name: "versions and digests", input: chart(job("a-2031.4.5", "", ""), job("a-2031-04-05", "", ""), job("a-d01932789600", "", ""), job("a-3104050607ab", "", ""))},
		{name: "the time of a build", input: chart(job("a-20310405060708", "", "containers: [{image: 'app:main-20310405060708'}]"))},
		{name: "committed", input: plainFile(job("a-20310405060708", "", ""))},
		{name: "a hook is not compared", input: chart(job("a-20310405060708", hook("pre-install"), ""))},
	}...))
}

func TestJobNeverEnds(t *testing.T) {
	with := func(main, second string) files {
		return chart(job("a", hook("pre-install"), "containers: [{name: main, image: app, "+shell(main)+"}, {"+second+"}]"))
	}
	injected := func(annotations string) files {
		return chart(doc("batch/v1", "Job", "a", hook("pre-install"), "spec: {template: {metadata: {annotations: {"+annotations+"}}}}"))
	}
	meshed := "{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {istio-injection: enabled}}}"
	never := lines("warning job-never-ends [argocd helm] Job/a")
	run(t, []testCase{
		{name: "by its image", input: with("app migrate", "name: db, image: 'gcr.io/cloudsql-docker/gce-proxy:1'"), want: never, says: lines("container db", "restartPolicy: Always")},
		{name: "by its command", input: with("app seed", "name: db, command: [/cloud_sql_proxy, -instances=a]"), want: never},
		{name: "a pooler", input: with("app migrate", "name: pool, image: edoburu/pgbouncer"), want: never},
		{name: "a log shipper", input: with("app migrate", "name: logs, image: fluent/fluent-bit"), want: never},
		{name: "a server's image", input: with("app migrate", "name: b, image: 'redis:7'"), want: never},
		{name: "a tunnel", input: with("app migrate", "name: tunnel, image: cloudflare/cloudflared"), want: never},
		{name: "by its name", input: with("app migrate", "name: audit-sidecar, image: audit"), want: never},
		{name: "it listens", input: with("app migrate", "name: b, image: b, ports: [{containerPort: 80}]"), want: never},
		{name: "it sleeps", input: with("app migrate", "name: b, "+shell("while true; do sync; sleep 5; done")), want: never},
		{name: "the Job stops it", input: with("app migrate; curl -XPOST localhost:9091/quitquitquit", "name: proxy, args: [--quitquitquit]")},
		{name: "it could be stopped, and is not", input: with("app migrate", "name: proxy, args: [--quitquitquit]"), want: never},
		{name: "it stops itself", input: with("app migrate; touch /done", "name: proxy, "+shell("proxy & until [ -f /done ]; do sleep 1; done; kill $!"))},
		{name: "two workers", input: with("app migrate", "name: seed, image: app, args: [seed]")},
		{name: "a proxy's own Job", input: chart(job("a", hook("pre-install"), "containers: [{image: envoy}]"))},
		{name: "an agent", input: with("app migrate", "name: jaeger-agent, image: a, args: [--reporter=b]"), want: never},
		{name: "SSH forwards a port", input: with("app migrate", "name: b, "+shell("ssh -i /key -N -L 5432:db:5432 bastion")), want: never},
		{name: "kubectl does", input: with("app migrate", "name: b, "+shell("kubectl port-forward svc/db 5432")), want: never},
		{name: "it follows a log", input: with("app migrate", "name: b, "+shell("tail -n+1 -F /log")), want: never},
		{name: "a server with flags", input: with("app migrate", "name: b, image: redis, args: [--save, '']"), want: never},
		{name: "it is told to serve", input: with("app migrate", "name: b, image: b, args: [serve], ports: [{containerPort: 80}]"), want: never},
		{name: "a server in the foreground", input: with("app migrate", "name: b, command: [nginx, -g, 'daemon off;']"), want: never},
		{name: "a probe", input: with("app migrate", "name: b, image: b, args: [run], readinessProbe: {tcpSocket: {port: 80}}"), want: never},
		{name: "a flag about shutdown", input: with("app migrate", "name: b, command: [envoy, --parent-shutdown-time-s, '5']"), want: never},
		{name: "a file that the sidecar cannot see", input: with("touch /log; app migrate", "name: proxy"), want: never},
		{name: "a timeout on the work", input: with("timeout 60 app migrate", "name: proxy"), want: never},
		{name: "a timeout on the sidecar", input: with("app migrate", "name: proxy, "+shell("timeout 60 proxy"))},
		{name: "a file that it can see", input: chart(job("a", hook("pre-install"),
			"containers: [{volumeMounts: [{name: v}], "+shell("app migrate; touch /v/done")+"}, {name: proxy, volumeMounts: [{name: v}]}]"))},
		{name: "the work looks like a server too", want: never, says: lines("container b"),
			input: chart(job("a", hook("pre-install"), "containers: [{image: collector, args: [seed]}, {name: b, image: cloud-sql-proxy}]"))},
		{name: "a server's client", input: with("app migrate", "name: b, image: redis, args: [redis-cli, flushall]")},
		{name: "a call to a vendor", input: with("app migrate", "name: b, "+shell("curl https://api.datadoghq.com/events"))},
		{name: "an init container with no restartPolicy", input: chart(job("a", hook("pre-install"), after("name: b, image: cloud-sql-proxy, args: [a]"))), want: never},
		{name: "one that copies the proxy", input: chart(job("a", hook("pre-install"), after("image: cloud-sql-proxy, command: [cp, /cloud-sql-proxy, /v]")))},
		{name: "Dapr", input: injected("dapr.io/enabled: 'true'"), want: never},
		{name: "a namespace in the mesh", input: chart(meshed, job("a", hook("post-install"), "")), want: never},
		{name: "a pod that opts out", input: chart(meshed,
			doc("batch/v1", "Job", "a", hook("post-install"), "spec: {template: {metadata: {labels: {sidecar.istio.io/inject: 'false'}}}}"))},
		{name: "a mesh", input: injected("linkerd.io/inject: enabled"), want: never},
		{name: "a mesh's native sidecar", input: injected("sidecar.istio.io/inject: 'true', sidecar.istio.io/nativeSidecar: 'true'")},
	})
}
