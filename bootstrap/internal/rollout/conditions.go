package rollout

import "slices"

// Condition is a status condition of any kind of object.
type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	ObservedGeneration int64  `json:"observedGeneration"`
}

// Holds reports whether it is True.
func (c Condition) Holds() bool { return c.Status == "True" }

// Conditions are those of one object.
type Conditions []Condition

// Find returns the zero Condition if there is none of that type.
func (all Conditions) Find(kind string) Condition {
	if i := slices.IndexFunc(all, func(c Condition) bool { return c.Type == kind }); i >= 0 {
		return all[i]
	}
	return Condition{}
}
