package keys

import "slices"

// Outage is the time in which offline work keeps every key closed. Its JSON is a promise to users.
type Outage struct {
	// Pod is that of the run that last took it on.
	Pod string `json:"pod"`
	// Keys were open before. Each opens again if the work turns out to have taken nothing from it.
	Keys []string `json:"keys"`
}

// Failure keeps an installer's retries from stopping the pods again for work that fails. Its JSON is a promise to users.
type Failure struct {
	// Work is a digest of the release's key and of what it tried.
	Work  string `json:"work"`
	Cause string `json:"cause"`
}

// Stop closes every key. Note the offline removal next: the keys stay closed for as long as it is Running.
func (b *Book) Stop(pod string) {
	if b.Outage == nil {
		b.Outage = &Outage{}
	}
	b.Outage.Pod = pod
	for _, key := range b.Open() {
		b.spare(key) // it has been serving after those removals, so they must not keep it from coming back
		r := b.Releases[key]
		r.Open = false
		b.Releases[key], b.Outage.Keys = r, append(b.Outage.Keys, key)
	}
}

// HasServed reports whether the key is open, or was until the outage.
func (b *Book) HasServed(key string) bool { return b.IsOpen(key) || b.wasStopped(key) }

func (b *Book) wasStopped(key string) bool {
	return b.Outage != nil && slices.Contains(b.Outage.Keys, key)
}

func (b *Book) isStopping() bool {
	return b.Outage != nil && slices.ContainsFunc(b.Removals, func(r Removal) bool { return r.Offline && r.Running })
}
