package activities

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/scan"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// flawsObject, below keys.Run, has the run's graph.Flaw for each finding's id.
const flawsObject = "library-flaws"

// indexPackages brings the graph up to date with a tracked run, and traces what that changes: its own
// findings into their consumers, and the findings of what it uses into itself. It calls no model.
func (d *Deps) indexPackages(ctx context.Context, p Published) error {
	if !p.Run.Tracked {
		return nil
	}
	if err := d.indexShapes(ctx, p); err != nil {
		return err
	}
	assigned, usual, err := d.usualSource(ctx, p.Request)
	if err != nil {
		return err
	}
	// The run's own inventory keeps to its scope and its scanner domains, so it may lack manifests.
	own, whole := scan.Inventory(ctx, p.Snapshot, func(file string) bool {
		dir := path.Dir(file) // a workspace has its lockfile above its parts
		return graph.Within(assigned.Path, file) || deps.IsLockfile(file) && (dir == "." || graph.Within(dir, assigned.Path))
	})
	if usual {
		read := catalog.Inventory{Folder: assigned.Path, Digest: audit.Digest(own), Whole: whole,
			Packages: append(packageRows(own.Packages, false), packageRows(own.Provides, true)...)}
		if err := d.Catalog.IndexPackages(ctx, p.Run, read); err != nil {
			return err
		}
	}
	if err := d.indexFlaws(ctx, p, own.Provides); err != nil {
		return err
	}
	t := d.newTracer()
	if _, err := t.trace(ctx, catalog.FlawUseFilter{Library: p.Run.Repo}); err != nil {
		return err
	}
	if p.Request.Profile != contract.ProfileScan {
		t.audited = &p
	}
	_, err = t.trace(ctx, catalog.FlawUseFilter{Consumer: p.Run.Repo})
	return err
}

// usualSource reports whether a request saw all that the fleet's own audits see. Files that one
// person left out must not make a repository look as if it used nothing.
func (d *Deps) usualSource(ctx context.Context, request audit.Request) (assigned forge.Assigned, usual bool, err error) {
	if !request.Repository.Configured {
		return assigned, true, nil
	}
	if assigned, err = d.Listed(ctx, request.Repository); fault.KindOf(err) != "" {
		return assigned, false, nil
	}
	configured := slices.Concat(assigned.Settings.Exclude, d.Config().SettingsFor(request.Repository.RuleName()).Exclude)
	return assigned, !slices.ContainsFunc(request.Exclude, func(pattern string) bool { return !slices.Contains(configured, pattern) }), err
}

func packageRows(packages []deps.Package, publishes bool) []catalog.Package {
	rows := make([]catalog.Package, len(packages))
	for i, p := range packages {
		rows[i] = catalog.Package{Ecosystem: p.Ecosystem, Name: p.Name, Key: deps.Normalize(p.Ecosystem, p.Name),
			Version: p.Version, File: p.File, Line: p.Line, Publishes: publishes}
	}
	return rows
}

func (d *Deps) indexShapes(ctx context.Context, p Published) error {
	var shapes []catalog.Shape
	for _, record := range p.Result.Findings {
		if record.Verdict != contract.Rejected {
			shape := graph.ShapeOf(p.Snapshot, record, p.Result.Details.Records[record.Fingerprint])
			shapes = append(shapes, catalog.Shape{Finding: catalog.FindingID(p.Run.Repo, record.Fingerprint), Exact: shape.Exact, Near: shape.Near})
		}
	}
	if len(shapes) == 0 {
		return nil
	}
	return d.Catalog.IndexShapes(ctx, p.Run.ID, shapes)
}

// indexFlaws describes the confirmed findings that lie in a published package.
func (d *Deps) indexFlaws(ctx context.Context, p Published, provides []deps.Package) error {
	flaws := map[string]graph.Flaw{}
	for _, record := range p.Result.Findings {
		if record.Verdict != contract.Confirmed {
			continue
		}
		flaw, err := graph.Describe(ctx, p.Snapshot, provides, record, p.Result.Details.Records[record.Fingerprint])
		if err != nil {
			return err
		}
		if len(flaw.Packages) > 0 {
			flaws[catalog.FindingID(p.Run.Repo, record.Fingerprint)] = flaw
		}
	}
	if len(flaws) == 0 {
		return nil
	}
	err := putVersioned(ctx, d, p.Run.ID, flawsObject, flaws)
	for finding, flaw := range flaws {
		if err == nil {
			err = d.Catalog.SetLibraryFlaw(ctx, finding, p.Run.ID, packageRows(flaw.Packages, true))
		}
	}
	return err
}

// keptSnapshot returns nil if retention has removed the snapshot.
func (d *Deps) keptSnapshot(ctx context.Context, repo, id string) (*snapshot.Snapshot, error) {
	snap, err := d.Shelf.Get(ctx, repo, id)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, nil
	}
	return snap, err
}

// Focus asks for an audit of the few files that a repository's inbox is about.
type Focus struct {
	Repo  string
	Files []string
	// Cause is the same for two that may share a run.
	Cause     string
	LeadsOnly bool
	// Run gives the Payer and Actor, and optionally the ID.
	Run catalog.Run
}

// OpenFocus opens such an audit, on the repository's own models and under its own cap. It keeps to
// the profile of the last audit, whose work then stands. If it cannot be run, the error is a fault.
func (d *Deps) OpenFocus(ctx context.Context, f Focus) (Opened, error) {
	usual, err := d.FleetRequest(ctx, f.Repo, "")
	if err != nil {
		return Opened{}, err
	}
	repo, err := d.Catalog.Repo(ctx, f.Repo)
	if err != nil {
		return Opened{}, err
	}
	profiles := slices.DeleteFunc([]string{repo.LastProfile, usual.Profile, contract.ProfileQuick}, func(p string) bool { return p == contract.ProfileScan })
	request, err := d.FleetRequest(ctx, f.Repo, cmp.Or(profiles...))
	if err != nil {
		return Opened{}, err
	}
	request.Scope, request.Input, request.LeadsOnly, request.RefreshPercent = f.Files, audit.Digest([]string{f.Cause, f.Run.Payer}), f.LeadsOnly, 0
	f.Run.Origin = catalog.FromPerson
	return d.Open(ctx, Order{Request: request, Run: f.Run})
}
