package verify

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-k8s/slipway/bootstrap/internal/step"
	"github.com/slipway-k8s/slipway/bootstrap/internal/trust"
	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

func serviceRef(env step.Env, s *trust.Service) ref.Ref {
	if s.Namespace == env.Kube.Namespace() {
		return ref.Service.Named("", s.Name)
	}
	return ref.Service.Named(s.Namespace, s.Name)
}

// describeServer gives a server's name in the report, and its port.
func describeServer(env step.Env, server trust.Server) (object, port string) {
	if server.Service != nil {
		return serviceRef(env, server.Service).String(), strconv.Itoa(server.Service.Port)
	}
	port = "443"
	if u, err := url.Parse(server.URL); err == nil {
		port = cmp.Or(u.Port(), port)
	}
	return "URL/" + net.JoinHostPort(server.Host(), port), port
}

// addressesOf lists every ready replica behind a server. Dialling the Service would reach only one.
func addressesOf(ctx context.Context, env step.Env, server trust.Server) ([]string, error) {
	_, port := describeServer(env, server)
	if server.Service == nil {
		return []string{net.JoinHostPort(server.Host(), port)}, nil
	}
	at := serviceRef(env, server.Service)
	obj, err := env.Kube.Get(ctx, at)
	if obj == nil {
		return nil, cmp.Or(err, step.Absent(at))
	}
	svc, err := kube.Decode[corev1.Service](obj)
	if err != nil {
		return nil, err
	}
	if svc.Spec.ExternalName != "" {
		return []string{net.JoinHostPort(svc.Spec.ExternalName, port)}, nil
	}
	i := slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool {
		return int(p.Port) == cmp.Or(server.Service.Port, 443) || server.Service.Port == 0 && len(svc.Spec.Ports) == 1
	})
	if i < 0 {
		return nil, problem.Pending(at.String(), "it has no port %d", cmp.Or(server.Service.Port, 443)).
			Fix("make the Service's port agree with the webhook's, or set port on the verify target")
	}

	selector := kube.Selector{Labels: discoveryv1.LabelServiceName + "=" + at.Name}
	endpoints, err := kube.ListAs(ctx, env.Kube, ref.EndpointSlice.Named(at.Namespace, ""), selector, kube.Decode[discoveryv1.EndpointSlice])
	var addresses []string
	for _, slice := range endpoints {
		// A dual-stack Service lists each replica once per family.
		if len(svc.Spec.IPFamilies) < 2 || string(slice.AddressType) == string(svc.Spec.IPFamilies[0]) {
			addresses = append(addresses, readyAddresses(slice, svc.Spec.Ports[i].Name)...)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

func readyAddresses(s discoveryv1.EndpointSlice, portName string) []string {
	i := slices.IndexFunc(s.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == portName && p.Port != nil })
	var addresses []string
	for _, endpoint := range s.Endpoints {
		if i >= 0 && len(endpoint.Addresses) > 0 && ptr.Deref(endpoint.Conditions.Ready, true) {
			addresses = append(addresses, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*s.Ports[i].Port))))
		}
	}
	return addresses
}
