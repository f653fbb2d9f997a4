package lint

import (
	"strings"
	"testing"

	"github.com/slipway-k8s/slipway/internal/offline/model"
	"github.com/slipway-k8s/slipway/internal/offline/timeline"
	"github.com/slipway-k8s/slipway/internal/test/apps"
)

func TestBrokenChains(t *testing.T) {
	const hooked = "ValidatingWebhookConfiguration/guard"
	shop, asking := apps.Server("shop", apps.TLSMount), apps.Webhook(apps.InjectFrom, "")
	on := func(rule string, objects string) []string {
		return lines(rule + " [helm] ValidatingWebhookConfiguration/shop" + objects)
	}
	helm := func(name, text string, want []string) testCase {
		return testCase{name: name, input: files{"a.yaml": text}, want: want, options: only(timeline.Helm)}
	}
	job := func(name, annotations, config, want string) testCase {
		c := helm(name, join(server(""), webhook(annotations, "stores", ""), slipway("", "sync", config)), nil)
		if want != "" {
			c.want = lines(want)
		}
		return c
	}
	const listed = "caBundles: [" + hooked + "]\n"
	run(t, []testCase{
		helm("whole", shop+apps.Chain()+asking, nil),
		helm("no pods", strings.Replace(shop, "selector: {app: shop}", "selector: {app: other}", 1)+asking,
			on("warning webhook-has-no-server", " Service/shop")),
		helm("another namespace", strings.ReplaceAll(shop, "prod", "edge")+asking, on("warning webhook-has-no-server", " Service/shop")),
		helm("a Service of others", asking, nil),
		helm("certgen lacks the name", shop+apps.Webhook("", "")+strings.ReplaceAll(apps.Certgen("", ""), ".svc", ""),
			on("error certificate-lacks-name", " Job/certgen-pre-install")),
		helm("a variable", shop+asking+strings.ReplaceAll(apps.SelfSigned(), "[shop.prod.svc]", `["${NAME}"]`), nil),
		helm("a public issuer", shop+apps.Webhook("", "")+apps.Certificate("shop", "acme", apps.ShopName), nil),
		job("Slipway publishes", "", certificates+listed, ""),
		job("Slipway does not", "", certificates, "warning ca-bundle-never-set [helm] "+hooked+" Job/slipway-r1"),
		job("Slipway lacks the name", "", "ca: {secret: ca}\ncertificates: [{secret: tls, dnsNames: [other]}]\n"+listed,
			"error certificate-lacks-name [helm] "+hooked+" Job/slipway-r1"),
		job("OpenShift too", model.InjectOpenShift+": 'true'", certificates+listed, "error ca-bundle-two-writers [helm] "+hooked),
	})
}
