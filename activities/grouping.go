package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/graph"
	"github.com/auditfleet/auditfleet/internal/model"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

// GroupingKind is the kind of a run that judges near matches. Its input is the Lists of a Shortlist.
const GroupingKind = "grouping"

const (
	// A list of more than maxListShapes is of a common idiom, and not of copies.
	maxListShapes   = 8
	listsPerGrouper = 5
	maxReviewLists  = 200
	// A grouper sees lookalikeReach lines on either side of a sink, of at most lookalikeWidth each.
	lookalikeReach = 20
	lookalikeWidth = 200
)

// GroupingRepo is what such a run belongs to. It is no team's, because its agents see several teams' code.
var GroupingRepo = audit.Repository{ID: catalog.AcrossRepos, Name: "groups of findings"}

// Shortlist is what a grouper is to judge: lists with one finding of each shape.
type Shortlist struct {
	Lists [][]catalog.Shape `json:"-"`
	// Chosen counts Lists. TooLong and Later count the lists that are left out, for good and until the next request.
	Chosen  int `json:"lists"`
	TooLong int `json:"too_long"`
	Later   int `json:"later"`
	// Withheld counts the findings whose repositories do not allow the grouper's model.
	Withheld int `json:"withheld"`
}

// ShortlistFor returns the near matches with a shape that no grouper has seen, as far as their
// repositories allow this model.
func (d *Deps) ShortlistFor(ctx context.Context, grouper model.Endpoint) (short Shortlist, err error) {
	allowed, err := d.allowing(ctx, grouper)
	if err != nil {
		return short, err
	}
	lists, err := d.Catalog.NearShapes(ctx)
	for _, list := range lists {
		all := len(list)
		list = slices.DeleteFunc(list, func(s catalog.Shape) bool { return !allowed[s.Repo] })
		short.Withheld += all - len(list)
		list = slices.CompactFunc(list, func(a, b catalog.Shape) bool { return a.Exact == b.Exact })
		switch {
		case len(list) < 2 || !slices.ContainsFunc(list, func(s catalog.Shape) bool { return !s.Judged }):
		case len(list) > maxListShapes:
			short.TooLong++
		case len(short.Lists) == maxReviewLists:
			short.Later++
		default:
			short.Lists = append(short.Lists, list)
		}
	}
	short.Chosen = len(short.Lists)
	return short, err
}

// allowing returns the ids of the listed repositories whose own grouper is this one.
func (d *Deps) allowing(ctx context.Context, grouper model.Endpoint) (map[string]bool, error) {
	repos, err := d.Catalog.ListedRepos(ctx)
	allowed, settingsFor := map[string]bool{}, d.Config().SettingsLookup()
	for _, repo := range repos {
		assigned, err := AssignedOf(repo)
		if err != nil {
			return nil, err
		}
		own, ok := settingsFor(RepositoryOf(assigned).RuleName()).Endpoint(string(task.Grouper))
		allowed[repo.ID] = ok && audit.Digest(own.WithEnvironment(d.Getenv)) == audit.Digest(grouper)
	}
	return allowed, err
}

// GroupingSource stores the snapshot of such a run, which holds no code, and returns its id.
func (d *Deps) GroupingSource(ctx context.Context) (string, error) {
	snap := snapshot.New([]snapshot.Entry{{Path: "README", Data: []byte("The findings are in the assignment.\n")}}, nil)
	return snap.ID, d.Shelf.Put(ctx, GroupingRepo.ID, snap)
}

// StepGrouping takes a review of near matches one step on, and reports whether its run has ended.
func (a *Activities) StepGrouping(ctx context.Context, run string) (bool, error) {
	return playErrand(ctx, a.d, run, judgeLists)
}

// judgeLists returns how many groups it made. The lists of a grouper that fails stay for the next request.
func judgeLists(ctx context.Context, e *Errand, lists [][]catalog.Shape) (groups int, err error) {
	for batch := range slices.Chunk(lists, listsPerGrouper) {
		result, err := e.Agent(ctx, task.Grouper, func() (task.Spec, error) { return e.briefGrouper(ctx, batch) })
		if failure := (*task.Failure)(nil); errors.As(err, &failure) {
			e.Shortfall = failure.Error()
			break
		} else if err != nil {
			return groups, err
		}
		exact, sameAs := map[string]string{}, map[string]string{}
		for _, shape := range slices.Concat(batch...) {
			exact[shape.Finding] = shape.Exact
		}
		for _, copies := range result.Grouping.Groups {
			for _, id := range copies.IDs {
				sameAs[exact[id]] = audit.Digest([]string{e.Run.ID, copies.IDs[0]})
			}
		}
		if err := e.d.Catalog.SetShapeVerdicts(ctx, slices.Concat(batch...), sameAs); err != nil {
			return groups, err
		}
		groups += len(result.Grouping.Groups)
	}
	// The conversations quote repositories whose purge would not find them here.
	return groups, e.d.deletePrefixes(ctx, transcriptPrefixes(e.Run.ID)...)
}

// briefGrouper asks again what each repository allows, since the run may have been given a successor.
func (e *Errand) briefGrouper(ctx context.Context, lists [][]catalog.Shape) (spec task.Spec, err error) {
	allowed, err := e.d.allowing(ctx, e.Request.Models[task.Grouper])
	if err != nil {
		return spec, err
	}
	for _, list := range lists {
		var shown []task.Lookalike
		for _, shape := range list {
			if !allowed[shape.Repo] {
				return spec, fault.Invalid.New("a repository of these findings no longer allows the run's model: ask for the review again")
			}
			finding, err := e.d.lookalike(ctx, shape.Finding)
			if errors.Is(err, catalog.ErrNotFound) {
				continue
			} else if err != nil {
				return spec, err
			}
			shown = append(shown, finding)
		}
		spec.Assignment.Lookalikes = append(spec.Assignment.Lookalikes, shown)
	}
	return spec, nil
}

// lookalike fails with catalog.ErrNotFound if the finding or its source has gone.
func (d *Deps) lookalike(ctx context.Context, id string) (shown task.Lookalike, err error) {
	f, err := d.Catalog.Finding(ctx, id)
	if err != nil {
		return shown, err
	}
	run, err := d.Catalog.Run(ctx, f.Run)
	if err != nil {
		return shown, err
	}
	snap, err := d.keptSnapshot(ctx, f.Repo, run.Snapshot)
	if err != nil || snap == nil {
		return shown, cmp.Or(err, catalog.ErrNotFound)
	}
	var code strings.Builder
	from, to := graph.Region(snap, f.File, f.Line)
	for n := max(from, f.Line-lookalikeReach); n <= min(to, f.Line+lookalikeReach); n++ {
		line, _ := snap.Line(f.File, n)
		code.WriteString(contract.Clip(line, lookalikeWidth) + "\n")
	}
	sink, _ := snap.Line(f.File, f.Line)
	return task.Lookalike{ID: id, Title: f.Title, File: f.File, Sink: contract.Clip(task.Squeeze(sink), lookalikeWidth), Code: code.String()}, nil
}
