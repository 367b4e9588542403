package fleet

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
)

// pushPatience bounds the work for one push, which goes on after the host has stopped waiting.
const pushPatience = 5 * time.Minute

// ReceivePush takes a git host's signed webhook, and starts an incremental audit if it tells of a push
// to a tracked branch. A repeated delivery starts nothing more. The run counts as a sweep's, so it
// leaves alone the share of a quota that is kept for people.
func (s *Service) ReceivePush(r *http.Request) error {
	push, err := forge.ParsePush(r, s.Config(), s.Getenv)
	switch {
	case errors.Is(err, forge.ErrIgnored):
		return nil
	case errors.Is(err, forge.ErrUnverified):
		return fault.Unauthenticated.Wrap(err)
	case err != nil:
		return fault.Invalid.Wrap(err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), pushPatience)
	defer cancel()
	family, err := s.Catalog.RepoFamily(ctx, push.RepoID)
	for _, repo := range family {
		err = cmp.Or(err, s.auditPush(ctx, repo, push))
	}
	return err
}

func (s *Service) auditPush(ctx context.Context, repo catalog.Repo, push forge.Push) error {
	assigned, err := activities.AssignedOf(repo)
	if err != nil || !repo.Absent.IsZero() || cmp.Or(assigned.Branch, push.Branch) != push.Branch {
		return err
	}
	request, err := s.FleetRequest(ctx, repo.ID, "")
	if err != nil {
		return err
	}
	run := catalog.Run{Origin: catalog.FromSweep, Actor: "push", IdempotencyKey: audit.Digest([]string{"push", repo.ID, push.Commit})}
	opened, err := s.openOnce(ctx, activities.Order{Request: request, Run: run})
	if err != nil {
		return err
	}
	return s.Begin(ctx, opened)
}
