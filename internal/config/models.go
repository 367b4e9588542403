package config

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/model"
)

// DefaultRole is the endpoint of every role that has none of its own.
const DefaultRole = "default"

var (
	auditRoles = []string{"recon", "hunter", "critic", "merger", "verifier", "checker"}
	roles      = slices.Concat([]string{DefaultRole}, auditRoles, []string{"ask", "fixer", "reviewer", "searcher", "grouper"})
)

// Endpoint returns a role's model, or false if none is named. A role falls
// back on the default; checker and merger try the verifier's first.
// For work on a repository use Settings.Endpoint, which keeps to its allowed models.
func (f *Fleet) Endpoint(role string) (model.Endpoint, bool) {
	return Settings{endpoints: f.Models}.Endpoint(role)
}

// Endpoint returns the model that may play a role for this repository, or false
// if there is none. Where the role's own is not allowed, the first allowed one stands in.
func (s Settings) Endpoint(role string) (model.Endpoint, bool) {
	names := []string{role, DefaultRole}
	if role == "checker" || role == "merger" {
		names = []string{role, "verifier", DefaultRole}
	}
	for _, name := range append(names, s.Models...) {
		if e, ok := s.endpoints[name]; ok && (s.Models == nil || slices.Contains(s.Models, name)) {
			return e, true
		}
	}
	return model.Endpoint{}, false
}

// HasModel reports whether a model may audit this repository.
func (s Settings) HasModel() bool {
	_, ok := s.Endpoint("hunter")
	return ok
}
