package keys

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The ConfigMap's data has the open keys, since any entry there lets pods start. All else is in its annotations.
const (
	LedgerAnnotation  = "slipway/ledger"
	FailureAnnotation = "slipway/failed"
)

// mostCatalogs bounds the bytes that the catalogs of running commands may add to the ledger. All annotations share 256 KiB.
const mostCatalogs = 128 << 10

type ledger struct {
	Closed   map[string]Release `json:"closed,omitempty"`
	Removals []Removal          `json:"removals,omitempty"`
	Outage   *Outage            `json:"outage,omitempty"`
}

// Parse reads the hold's ConfigMap. A key with a value that Slipway did not write was opened by a person.
func Parse(data, annotations map[string]string) (*Book, error) {
	var l ledger
	if text := annotations[LedgerAnnotation]; text != "" {
		if err := json.Unmarshal([]byte(text), &l); err != nil {
			return nil, fmt.Errorf("its annotation %s cannot be read: %w", LedgerAnnotation, err)
		}
	}
	b := &Book{Releases: map[string]Release{}, Removals: l.Removals, Outage: l.Outage}
	_ = json.Unmarshal([]byte(annotations[FailureAnnotation]), &b.Failure) // without it, the work is only tried again
	maps.Copy(b.Releases, l.Closed)
	var allowed []string
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if r := (Release{Open: true}); json.Unmarshal([]byte(data[key]), &r) == nil && r.Order > 0 {
			b.Releases[key] = r
		} else {
			allowed = append(allowed, key)
		}
	}
	for _, key := range allowed {
		b.allow(key)
	}
	return b, nil
}

// Encode returns the ConfigMap's data, and both annotations. One that is empty is not needed.
func (b *Book) Encode() (data, annotations map[string]string) {
	data = map[string]string{}
	l := ledger{Closed: map[string]Release{}, Removals: slices.Clone(b.Removals), Outage: b.Outage}
	for key, r := range b.Releases {
		if r.Open {
			data[key] = encode(r)
		} else {
			l.Closed[key] = r
		}
	}
	room := mostCatalogs
	for i, r := range l.Removals {
		if room -= len(encode(r.Before)); room < 0 {
			l.Removals[i].Before = nil
		}
	}
	return data, map[string]string{LedgerAnnotation: encode(l), FailureAnnotation: encode(b.Failure)}
}

func encode(value any) string {
	text, _ := json.Marshal(value) // plain data
	if string(text) == "{}" || string(text) == "null" {
		return ""
	}
	return string(text)
}

// Opened lists the keys that are open, and were not before.
func (b *Book) Opened(before *Book) []string { return slices.DeleteFunc(b.Open(), before.IsOpen) }

// Since words what has changed.
func (b *Book) Since(before *Book) string {
	var parts []string
	tell := func(verb string, keys []string) {
		if len(keys) == 1 {
			parts = append(parts, verb+" the key "+keys[0])
		} else if len(keys) > 1 {
			parts = append(parts, verb+" the keys "+strings.Join(keys, ", "))
		}
	}
	tell("opened", b.Opened(before))
	tell("closed", before.Opened(b))
	if len(parts) == 0 {
		return "noted which releases fit the schema"
	}
	return strings.Join(parts, "; ")
}
