package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// versionPatience bounds how long a library's host can hold up a trace. Past it, its versions count as affected.
	versionPatience = 2 * time.Minute
	// versionsHeld bounds the checkouts that a trace keeps for a library's other findings.
	versionsHeld = 16
)

// tracer compares libraries' flaws with their consumers.
type tracer struct {
	d *Deps
	// audited is the audit of the consumer that has just ended, if there is one.
	audited *Published
	// again compares the unexamined even if nothing has changed, since a tag may have been pushed.
	again bool

	flaws map[string]map[string]graph.Flaw // by run and finding
	// versions has nil for one that cannot be had, and silent the libraries whose hosts do not answer.
	versions map[string]*snapshot.Snapshot
	silent   map[string]bool
}

func (d *Deps) newTracer() *tracer {
	return &tracer{d: d, flaws: map[string]map[string]graph.Flaw{}, versions: map[string]*snapshot.Snapshot{}, silent: map[string]bool{}}
}

// Unexamined is a consumer whose inbox has a question that no audit has answered.
type Unexamined struct {
	catalog.NamedRepo
	Files []string
	catalog.Exposure
}

// Trace compares a finding with the teams' consumers again, and returns those that need an audit.
func (d *Deps) Trace(ctx context.Context, finding string, teams []string) ([]Unexamined, error) {
	t := d.newTracer()
	t.again = true
	return t.trace(ctx, catalog.FlawUseFilter{Finding: finding, Teams: teams})
}

func (t *tracer) trace(ctx context.Context, filter catalog.FlawUseFilter) (waiting []Unexamined, err error) {
	all, err := t.d.Catalog.FlawUses(ctx, filter)
	if err != nil {
		return nil, err
	}
	for _, uses := range catalog.ByConsumer(all) {
		now, usage, err := t.assess(ctx, uses)
		if err == nil && now != uses[0].Exposure {
			err = t.record(ctx, uses[0], now)
		}
		if err != nil {
			return nil, err
		}
		if now.Why == catalog.WhyWaiting {
			waiting = append(waiting, Unexamined{uses[0].NamedRepo, usage.Files(), now})
		}
	}
	return waiting, nil
}

func deliveryKey(repo string, e catalog.Exposure) string {
	return keys.Inbox(repo, "trace-"+audit.Digest([]string{e.Finding, e.Basis}))
}

// record also withdraws a question that no longer applies.
func (t *tracer) record(ctx context.Context, was catalog.FlawUse, now catalog.Exposure) error {
	if was.Basis != "" && was.Basis != now.Basis {
		if err := t.d.Store.Delete(ctx, deliveryKey(was.Repo, was.Exposure)); err != nil {
			return err
		}
	}
	return t.d.Catalog.SetExposure(ctx, was.Repo, now)
}

// assess says how one consumer stands with one flaw, and delivers the question if there is one.
func (t *tracer) assess(ctx context.Context, uses []catalog.FlawUse) (now catalog.Exposure, usage graph.Usage, err error) {
	use := uses[0]
	flaw, err := t.flaw(ctx, use)
	if err != nil {
		return now, usage, err
	}
	compared := []string{audit.Digest(flaw), use.Snapshot, use.Folder}
	for _, u := range uses {
		compared = append(compared, u.Name, u.Version)
	}
	now = catalog.Exposure{Finding: use.Finding, Seen: audit.Digest(compared), Why: catalog.WhyFixedVersion}
	unexamined := use.Why == catalog.WhyWaiting || use.Why == catalog.WhyUnsearched
	if reconsider := t.again && unexamined || t.audited != nil && use.Basis != ""; now.Seen == use.Seen && !reconsider {
		return use.Exposure, usage, nil
	}
	if affected, err := t.affected(ctx, flaw, uses); err != nil || !affected {
		return now, usage, err
	}
	now.Why = catalog.WhyUnsearched
	snap, err := t.d.keptSnapshot(ctx, use.Repo, use.Snapshot)
	if err != nil || snap == nil {
		return now, usage, err
	}
	if usage, err = flaw.UsageIn(ctx, snap, use.Folder); err != nil || len(usage.Sites) == 0 {
		if !usage.More {
			now.Why = catalog.WhyNotCalled
		}
		return now, usage, err
	}
	return now, usage, t.ask(ctx, flaw, use, usage, &now)
}

// ask puts a usage to the consumer's audits, and notes the answer that stands.
func (t *tracer) ask(ctx context.Context, flaw graph.Flaw, was catalog.FlawUse, usage graph.Usage, now *catalog.Exposure) error {
	now.Why, now.Basis = catalog.WhyWaiting, audit.Digest([]string{audit.Digest(usage), was.Name, flaw.Kind()})
	if now.Basis == was.Basis {
		now.Why, now.Fingerprint, now.Run = was.Why, was.Fingerprint, was.Run
	}
	if p := t.audited; p != nil {
		switch answer := flaw.AnswerIn(p.Result, p.Snapshot, was.Name, usage); {
		case answer.Confirmed != "":
			now.Why, now.Fingerprint, now.Run = catalog.WhyConfirmed, answer.Confirmed, p.Run.ID
		case answer.Lead != "":
			now.Why, now.Fingerprint, now.Run = catalog.WhyLead, answer.Lead, p.Run.ID
		case answer.Refuted:
			now.Why, now.Fingerprint, now.Run = catalog.WhyRefuted, "", p.Run.ID
		}
	}
	if now.Basis == was.Basis {
		return nil
	}
	delivery := audit.Delivery{Format: audit.Format}
	for _, site := range usage.Sites {
		delivery.Questions = append(delivery.Questions, flaw.Question(was.Name, site))
	}
	return blob.PutJSON(ctx, t.d.Store, deliveryKey(was.Repo, *now), delivery)
}

func (t *tracer) flaw(ctx context.Context, use catalog.FlawUse) (_ graph.Flaw, err error) {
	if t.flaws[use.Described] == nil {
		t.flaws[use.Described], err = getVersioned[map[string]graph.Flaw](ctx, t.d, use.Described, flawsObject)
	}
	return t.flaws[use.Described][use.Finding], err
}

// affected is false only if the library's source at every version in use lacks the flawed line.
func (t *tracer) affected(ctx context.Context, flaw graph.Flaw, uses []catalog.FlawUse) (bool, error) {
	library, request, err := t.d.load(ctx, uses[0].Described)
	if err != nil {
		return true, err
	}
	for _, use := range uses {
		i := slices.IndexFunc(flaw.Packages, func(p deps.Package) bool { return p.Ecosystem == use.Ecosystem })
		if use.Version == "" || i < 0 {
			return true, nil
		}
		revisions := graph.Revisions(flaw.Packages[i], use.Version)
		question := audit.Digest(append([]string{flaw.File, flaw.Sink}, revisions...))
		absent, err := t.d.Catalog.FlawAbsent(ctx, library.Repo, question)
		if errors.Is(err, catalog.ErrNotFound) {
			snap := t.version(ctx, request, revisions)
			if snap == nil {
				return true, ctx.Err()
			}
			// A version older than the flawed one has had no fix: its line may only be written differently.
			order, unordered := deps.Compare(use.Ecosystem, use.Version, flaw.Packages[i].Version)
			_, hasFile := snap.File(flaw.File)
			older := flaw.Packages[i].Version != "" && unordered == nil && order < 0
			absent = flaw.AbsentFrom(snap) && (!older || !hasFile)
			err = t.d.Catalog.SetFlawAbsent(ctx, library.Repo, question, absent)
		}
		if err != nil || !absent {
			return true, err
		}
	}
	return false, nil
}

// version returns the library at the first of the revisions that exists, or nil.
func (t *tracer) version(ctx context.Context, library audit.Request, revisions []string) *snapshot.Snapshot {
	repo := library.Repository.ID
	name := repo + " " + revisions[0]
	if snap, tried := t.versions[name]; tried || t.silent[repo] {
		return snap
	}
	if len(t.versions) == versionsHeld {
		clear(t.versions)
	}
	ctx, cancel := context.WithTimeout(ctx, versionPatience)
	defer cancel()
	t.versions[name] = nil
	for _, library.Ref = range revisions {
		taken, err := t.d.Checkout(ctx, library)
		if errors.Is(err, checkout.ErrBadRef) {
			continue
		}
		if t.versions[name], t.silent[repo] = taken.Snapshot, ctx.Err() != nil || errors.Is(err, checkout.ErrUnreachable); err != nil {
			t.d.Logger.Warn("a version of a library cannot be read, so it counts as affected", "repo", repo, "error", err)
		}
		break
	}
	return t.versions[name]
}
