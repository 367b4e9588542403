package activities

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/scan/sarifin"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Draft is a run planned as far as that needs no agent.
type Draft struct {
	audit.Groundwork
	State    *plan.State
	Snapshot *snapshot.Snapshot
}

// Draft plans a run, and stores nothing. An estimate passes a run that is in no catalog.
func (d *Deps) Draft(ctx context.Context, run catalog.Run, request audit.Request, hits *sarifin.Log) (Draft, error) {
	taken, err := d.Checkout(ctx, request)
	if err != nil {
		return Draft{}, err
	}
	snap := taken.Snapshot
	for _, pattern := range request.Scope {
		if !slices.ContainsFunc(snap.Files, func(f snapshot.File) bool { return snapshot.MatchPath([]string{pattern}, f.Path) }) {
			return Draft{}, fault.Invalid.New("the scope %q matches no file of %s: give a path or glob from the repository's root", pattern, request.Repository.Name)
		}
	}
	draft := Draft{Snapshot: snap, Groundwork: audit.Groundwork{Format: audit.Format, Commit: taken.Commit, BaseCommit: taken.BaseCommit,
		Branch: taken.Branch, Dirty: taken.Dirty, Tracked: tracked(request, taken)}}
	if err := d.scan(ctx, &draft, request, taken.Base, hits); err != nil {
		return draft, err
	}
	in := plan.Input{Snapshot: snap, Base: taken.Base, Settings: plan.Settings{Run: run.ID, Number: run.Number, Repo: request.Repository.ID,
		RepoName: request.Repository.Name, Profile: request.Profile, Scope: request.Scope, Budget: request.Budget, PackBytes: request.PackBytes(),
		Notes: request.Notes, Deepen: request.Deepen, Full: request.Full, RefreshPercent: request.RefreshPercent,
		LeadsOnly: request.LeadsOnly, HunterModel: request.Models[task.Hunter].Model, Now: time.Now().UTC()}}
	if request.Profile != contract.ProfileScan {
		for _, group := range scan.Group(draft.Scan.Hits, snap) {
			var members []contract.Hit
			for _, i := range group.Hits {
				members = append(members, draft.Scan.Hits[i])
			}
			in.Hits = append(in.Hits, members)
		}
		if draft.Sandbox, err = d.equip(ctx, &in); err == nil {
			err = d.recall(ctx, &in, request, taken.Branch)
		}
		if err != nil {
			return draft, err
		}
	}
	draft.State, err = plan.Begin(ctx, in)
	return draft, err
}

// tracked reports whether a run may change the state of findings. A folder without git has only
// the one line of development.
func tracked(request audit.Request, taken checkout.Result) bool {
	switch {
	case request.Diff != "":
		return false
	case request.Repository.Branch != "":
		return taken.Branch == request.Repository.Branch
	}
	return taken.DefaultBranch || taken.Commit == ""
}

// Checkout takes the snapshot that a request names.
func (d *Deps) Checkout(ctx context.Context, request audit.Request) (checkout.Result, error) {
	repo := request.Repository
	take := checkout.Request{Target: repo.Target, Ref: cmp.Or(request.Ref, repo.Branch), DiffBase: request.Diff, Exclude: request.Exclude, MirrorDir: d.MirrorDir}
	if repo.Configured {
		take.Ref = cmp.Or(take.Ref, "HEAD") // never whatever lies in a work tree
	}
	var err error
	if take.Credential, err = d.credential(ctx, repo); err != nil {
		return checkout.Result{}, err
	}
	runs, err := d.Catalog.Runs(ctx, catalog.RunFilter{Repo: repo.ID, Limit: 5})
	if err != nil {
		return checkout.Result{}, err
	}
	if i := slices.IndexFunc(runs, func(r catalog.Run) bool { return r.Snapshot != "" }); i >= 0 {
		take.Previous, _ = d.Shelf.Get(ctx, repo.ID, runs[i].Snapshot) // it only saves time
	}
	return checkout.Take(ctx, take)
}

// equip notes what the sandboxes offer this repository, and reports whether there is one.
func (d *Deps) equip(ctx context.Context, in *plan.Input) (sandbox bool, err error) {
	status, err := d.Dispatcher.Status(ctx)
	if err != nil {
		return false, err
	}
	for _, worker := range status.Workers {
		if worker.Sandbox {
			sandbox, in.Capabilities = true, task.Union(in.Capabilities, []string{"sandbox"}, worker.Capabilities)
		}
	}
	for _, mount := range d.Config().Sandbox.Mounts {
		if sandbox && len(mount.Repos) > 0 {
			in.Capabilities = append(in.Capabilities, "mount "+audit.Digest(mount))
		}
	}
	in.Bundles, err = d.Bundles(ctx, in.Repo, in.Snapshot)
	for _, bundle := range in.Bundles {
		in.Capabilities = append(in.Capabilities, "bundle "+bundle.Hash+"@"+bundle.Version)
	}
	return sandbox, err
}

// Bundles returns the uploaded dependencies that fit the snapshot's lockfiles.
func (d *Deps) Bundles(ctx context.Context, repo string, snap *snapshot.Snapshot) ([]task.Bundle, error) {
	objects, err := d.Store.List(ctx, keys.Bundle(repo, ""))
	versions := map[string]string{}
	for _, object := range objects {
		versions[path.Base(object.Key)] = object.Modified.UTC().Format("20060102T150405")
	}
	var bundles []task.Bundle
	for _, file := range snap.Files {
		if version, ok := versions[file.Hash]; ok {
			bundles = append(bundles, task.Bundle{Lockfile: file.Path, Hash: file.Hash, Version: version})
		}
	}
	return bundles, err
}

// recall adds what is known of the repository: the best earlier run, triage, and its inbox.
func (d *Deps) recall(ctx context.Context, in *plan.Input, request audit.Request, branch string) error {
	prior, err := d.Prior(ctx, request, branch)
	if err != nil {
		return err
	}
	if prior != nil {
		in.PriorSnapshot, err = d.Shelf.Get(ctx, in.Repo, prior.Snapshot)
		if err == nil {
			in.Prior, in.Received = prior, prior.Received
		} else if !errors.Is(err, blob.ErrNotFound) {
			return err
		}
	}
	if in.Triage, err = d.standingTriage(ctx, in.Repo); err != nil || request.Diff != "" {
		return err
	}
	inbox := keys.Inbox(in.Repo, "")
	objects, err := d.Store.List(ctx, inbox)
	for _, object := range objects {
		name := strings.TrimPrefix(object.Key, inbox)
		if slices.Contains(in.Received, name) {
			continue
		}
		delivery, err := blob.GetJSON[audit.Delivery](ctx, d.Store, object.Key)
		if err = cmp.Or(err, audit.CheckFormat("a delivery", delivery.Format)); err != nil {
			return err
		}
		in.Leads, in.Questions = append(in.Leads, delivery.Leads...), append(in.Questions, delivery.Questions...)
		// The planner drops a question that is out of scope, so its delivery stays for a later run.
		if len(request.Scope) == 0 || !slices.ContainsFunc(delivery.Questions, func(q plan.Question) bool { return !snapshot.MatchPath(request.Scope, q.Files[0]) }) {
			in.Received = append(in.Received, name)
		}
	}
	return err
}

// Prior returns the plan that the most fitting earlier run ended with, or nil: the latest of the same
// branch or change, else of the tracked branch, else of any branch.
func (d *Deps) Prior(ctx context.Context, request audit.Request, branch string) (*plan.State, error) {
	filter := catalog.RunFilter{Repo: request.Repository.ID, Kind: audit.Kind, States: []catalog.RunState{catalog.Complete, catalog.Incomplete}}
	var sameLine, onTracked, other string
	for sameLine == "" && onTracked == "" {
		runs, err := d.Catalog.Runs(ctx, filter)
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			break
		}
		for _, run := range runs {
			theirs, err := audit.RequestOf(run)
			if err != nil {
				return nil, err
			}
			switch key := audit.ProgressOf(run).Checkpoint; {
			case run.Profile == contract.ProfileScan:
			case theirs.Diff == request.Diff && run.Ref == cmp.Or(request.Ref, branch):
				sameLine = cmp.Or(sameLine, key)
			case run.Tracked:
				onTracked = cmp.Or(onTracked, key)
			case theirs.Diff == "":
				other = cmp.Or(other, key)
			}
		}
		filter.After = runs[len(runs)-1].ID
	}
	key := cmp.Or(sameLine, onTracked, other)
	if key == "" {
		return nil, nil
	}
	checkpoint, err := audit.LoadCheckpoint(ctx, d.Store, key)
	if err != nil {
		return nil, err
	}
	return checkpoint.State, nil
}
