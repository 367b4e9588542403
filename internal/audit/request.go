// Package audit defines what is asked of a run and what is stored of it, for the coordinator's
// activities and its service alike.
package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Format is the version of the stored types of this package.
const Format = 1

// Kind is the catalog's kind of an audit run.
const Kind = "audit"

// Interrupted is the reason of a run that is paused only because its command ended.
const Interrupted = "interrupted: repeat the command to continue"

// HaltFailed marks a run that the coordinator itself could not finish. It can be resumed.
const HaltFailed catalog.Halt = "coordinator_failed"

// Profiles lists the profiles, the cheapest first.
var Profiles = []string{contract.ProfileScan, contract.ProfileQuick, contract.ProfileStandard, contract.ProfileDeep}

// bytesPerToken sizes packs. Source is denser than prose.
const bytesPerToken = 3

// Repository is what is audited.
type Repository struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Target is an absolute path or a git URL, with no credential in it.
	Target string `json:"target"`
	Team   string `json:"team,omitempty"`
	// Branch is the tracked branch, if not the repository's default.
	Branch string `json:"branch,omitempty"`
	// Configured is set for a repository of the fleet's sources, and not for one that its owner named.
	Configured bool `json:"configured,omitempty"`
	// Monorepo is set on a part, to the name of the repository that holds it.
	Monorepo string `json:"monorepo,omitempty"`
}

// RuleName is the name under which the configuration gives the repository its settings.
func (r Repository) RuleName() string {
	if r.Monorepo != "" {
		return r.Monorepo
	}
	return r.Name
}

// Request is a run's settings, checked and with every default filled in.
type Request struct {
	Format     int        `json:"format"`
	Repository Repository `json:"repository"`
	Ref        string     `json:"ref,omitempty"`
	Diff       string     `json:"diff,omitempty"`

	Profile        string   `json:"profile"`
	Scope          []string `json:"scope,omitempty"`
	Exclude        []string `json:"exclude,omitempty"`
	Domains        []string `json:"domains,omitempty"`
	Budget         int      `json:"budget,omitempty"`
	Deepen         bool     `json:"deepen,omitempty"`
	Full           bool     `json:"full,omitempty"`
	RefreshPercent int      `json:"refresh_percent,omitempty"`
	Notes          string   `json:"notes,omitempty"`
	// LeadsOnly verifies the leads in scope, and surveys nothing.
	LeadsOnly bool `json:"leads_only,omitempty"`
	// Hits is the hash of the imported scanner results, which are stored beside the run.
	Hits string `json:"hits,omitempty"`
	// Input is the hash of what a run that is no audit was given, which is stored beside it too.
	Input string `json:"input,omitempty"`
	// Models has an endpoint for every role, unless the profile is scan.
	Models map[task.Role]model.Endpoint `json:"models,omitempty"`

	// FailOn is the gate of the command that started the run, for the one that sees it to its end.
	FailOn   string    `json:"fail_on,omitempty"`
	MaxCost  model.USD `json:"max_cost"`
	Warnings []string  `json:"warnings,omitempty"`
}

// RequestOf returns what a run was asked to do.
func RequestOf(run catalog.Run) (Request, error) {
	var request Request
	if err := json.Unmarshal(run.Request, &request); err != nil {
		return request, fmt.Errorf("read the request of run %s: %w", run.ID, err)
	}
	return request, CheckFormat("run "+run.ID, request.Format)
}

// CheckFormat refuses what a later build stored.
func CheckFormat(what string, format int) error {
	if format > Format {
		return fmt.Errorf("%s has format %d, and this build reads up to %d: upgrade it", what, format, Format)
	}
	return nil
}

// Key is the same for two requests if one can continue the other.
func (r Request) Key() string {
	r.FailOn, r.MaxCost, r.Warnings = "", 0, nil
	return Digest(r)
}

// Digest returns a short hash of a value's JSON.
func Digest[T any](value T) string {
	data, _ := json.Marshal(value) // plain data
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// SameLine reports whether two requests audit the same line of development.
func (r Request) SameLine(other Request) bool { return r.Ref == other.Ref && r.Diff == other.Diff }

// PackBytes is the most source that every role's model can take at once.
func (r Request) PackBytes() int {
	tokens := []int{model.Endpoint{}.PackTokens()}
	if len(r.Models) > 0 {
		tokens = nil
	}
	for _, endpoint := range r.Models {
		tokens = append(tokens, endpoint.PackTokens())
	}
	return slices.Min(tokens) * bytesPerToken
}
