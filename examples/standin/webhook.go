package main

import (
	"context"
	"encoding/json"
	"net/http"
)

// webhook serves everything that the API server calls over TLS: admission,
// CRD conversion and an aggregated API. It reads its key pair once.
func webhook(ctx context.Context, args []string) error {
	flags, s := serverFlags("webhook")
	if err := flags.Parse(args); err != nil {
		return err
	}
	config, err := s.keyPair()
	if err != nil {
		return err
	}
	return s.serve(ctx, config, webhookRoutes())
}

func webhookRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /validate", admit)
	mux.HandleFunc("POST /convert", convert)
	mux.HandleFunc("GET /apis/{group}/{version}", discover)
	return mux
}

type object = map[string]any

// admit allows every object but those labelled standin/deny, and says in a warning which replica answered.
func admit(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID    string
			Object struct {
				Metadata struct{ Labels map[string]string }
			}
		}
	}
	if !decode(w, r, &review) {
		return
	}
	_, denied := review.Request.Object.Metadata.Labels["standin/deny"]
	response := object{"uid": review.Request.UID, "allowed": !denied, "warnings": []string{"answered by " + replica()}}
	if denied {
		response["status"] = object{"message": "it has the label standin/deny"}
	}
	reply(w, object{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

// convert relabels objects with the wanted version, and says in convertedBy which replica did.
func convert(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []object
		}
	}
	if !decode(w, r, &review) {
		return
	}
	for _, o := range review.Request.Objects {
		o["apiVersion"], o["convertedBy"] = review.Request.DesiredAPIVersion, replica()
	}
	response := object{"uid": review.Request.UID, "convertedObjects": review.Request.Objects, "result": object{"status": "Success"}}
	reply(w, object{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response})
}

// discover is the least that an aggregated API must serve: a group version with one resource.
func discover(w http.ResponseWriter, r *http.Request) {
	reply(w, object{
		"apiVersion":   "v1",
		"kind":         "APIResourceList",
		"groupVersion": r.PathValue("group") + "/" + r.PathValue("version"),
		"resources":    []object{{"name": "standins", "singularName": "standin", "kind": "Standin", "verbs": []string{}}},
	})
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	err := json.NewDecoder(r.Body).Decode(into)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
