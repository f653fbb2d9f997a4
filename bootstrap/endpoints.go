package bootstrap

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/problem"
	"github.com/slipway-k8s/slipway/internal/ref"
)

type namedPort struct {
	Name string `json:"name"`
	Port int    `json:"port"`
}

type serviceFields struct {
	Spec struct {
		ExternalName string      `json:"externalName"`
		IPFamilies   []string    `json:"ipFamilies"`
		Ports        []namedPort `json:"ports"`
	} `json:"spec"`
}

type endpointSlice struct {
	AddressType string      `json:"addressType"`
	Ports       []namedPort `json:"ports"`
	Endpoints   []struct {
		Addresses  []string `json:"addresses"`
		Conditions struct {
			Ready *bool `json:"ready"`
		} `json:"conditions"`
	} `json:"endpoints"`
}

func (r *run) serviceRef(s *service) ref.Ref {
	if s.Namespace == r.kube.Namespace() {
		return ref.Service.Named("", s.Name)
	}
	return ref.Service.Named(s.Namespace, s.Name)
}

// describeServer gives a server's name in the report, and its port.
func (r *run) describeServer(server clientConfig) (object, port string) {
	if server.Service != nil {
		return r.serviceRef(server.Service).String(), strconv.Itoa(server.Service.Port)
	}
	port = "443"
	if u, err := url.Parse(server.URL); err == nil {
		port = cmp.Or(u.Port(), port)
	}
	return "URL/" + net.JoinHostPort(server.host(), port), port
}

// addressesOf lists every ready replica behind a server. Dialling the Service would reach only one.
func (r *run) addressesOf(ctx context.Context, server clientConfig) ([]string, error) {
	_, port := r.describeServer(server)
	if server.Service == nil {
		return []string{net.JoinHostPort(server.host(), port)}, nil
	}
	at := r.serviceRef(server.Service)
	obj, err := r.kube.Get(ctx, at)
	if obj == nil {
		return nil, cmp.Or(err, absent(at))
	}
	svc, err := kube.Decode[serviceFields](obj)
	if err != nil {
		return nil, err
	}
	if svc.Spec.ExternalName != "" {
		return []string{net.JoinHostPort(svc.Spec.ExternalName, port)}, nil
	}
	i := slices.IndexFunc(svc.Spec.Ports, func(p namedPort) bool {
		return p.Port == cmp.Or(server.Service.Port, 443) || server.Service.Port == 0 && len(svc.Spec.Ports) == 1
	})
	if i < 0 {
		return nil, problem.Pending(at.String(), "it has no port %d", cmp.Or(server.Service.Port, 443)).
			Fix("make the Service's port agree with the webhook's, or set port on the verify target")
	}

	objects, err := r.kube.List(ctx, ref.EndpointSlice, at.Namespace, kube.Selector{Labels: "kubernetes.io/service-name=" + at.Name})
	if err != nil {
		return nil, err
	}
	endpoints, err := kube.DecodeAll[endpointSlice](objects)
	var addresses []string
	for _, slice := range endpoints {
		// A dual-stack Service lists each replica once per family.
		if len(svc.Spec.IPFamilies) < 2 || slice.AddressType == svc.Spec.IPFamilies[0] {
			addresses = append(addresses, slice.ready(svc.Spec.Ports[i].Name)...)
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), err
}

func (s endpointSlice) ready(portName string) []string {
	i := slices.IndexFunc(s.Ports, func(p namedPort) bool { return p.Name == portName })
	var addresses []string
	for _, endpoint := range s.Endpoints {
		if ready := endpoint.Conditions.Ready; i >= 0 && len(endpoint.Addresses) > 0 && (ready == nil || *ready) {
			addresses = append(addresses, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(s.Ports[i].Port)))
		}
	}
	return addresses
}
