// Package fleet is what people can ask of a coordinator. The API, the dashboard and the command
// line all go through its methods, and each method checks the caller's rights itself.
package fleet

import (
	"context"
	"errors"
	"io"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/version"
	"github.com/auditfleet/auditfleet/workflows"
)

// Service is safe for concurrent use.
type Service struct {
	*activities.Deps
	Temporal client.Client
	// Serving is set in a coordinator that stays up, and not in one that lasts for one command.
	Serving bool
	// OwnWorker is set when the only worker is in this process, and so shares its environment.
	OwnWorker bool
	// WriteBackup is set when the catalog and the object store are both embedded.
	WriteBackup func(context.Context, io.Writer) error
}

// None is the input or output of an operation that has none.
type None struct{}

// Page is part of a list. Next, passed as after, gives the following part, and is empty on the last.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// Info describes a coordinator, and who is asking.
type Info struct {
	Version string `json:"version"`
	Serving bool   `json:"serving"`
	// Config is the path of the configuration in force. Only the data folder's owner is told.
	Config string           `json:"config,omitempty"`
	You    access.Principal `json:"you"`
}

// Info answers anyone who is signed in.
func (s *Service) Info(_ context.Context, who access.Principal, _ None) (Info, error) {
	info := Info{Version: version.String(), Serving: s.Serving, You: who}
	if who.Local {
		info.Config = s.Config().Path
	}
	return info, who.AsJob().Require(access.Read)
}

// blame turns the catalog's verdicts on a request into faults.
func blame(err error) error {
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return fault.NotFound.Wrap(err)
	case errors.Is(err, catalog.ErrState):
		return fault.Conflict.Wrap(err)
	}
	return err
}

// Wake makes an open run's workflow look at the catalog again, and starts it if it is not running.
// With anew, a workflow that ended the run and has not quite closed gives way to a new one.
func (s *Service) Wake(ctx context.Context, run catalog.Run, anew bool) error {
	options := client.StartWorkflowOptions{ID: workflows.RunID(run.ID), TaskQueue: workflows.RunQueue}
	if anew {
		options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	}
	name, input := "Audit", any(activities.Step{Run: run.ID})
	if run.Kind != audit.Kind {
		name, input = workflows.OfKind(run.Kind), run.ID
	}
	_, err := s.Temporal.SignalWithStartWorkflow(ctx, options.ID, workflows.WakeSignal, nil, options, name, input)
	return err
}
