package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

var profiles = []string{contract.ProfileQuick, contract.ProfileStandard, contract.ProfileDeep}

// author writes and edits random repositories.
type author struct {
	*rand.Rand
	names int
}

func newAuthor(t *rapid.T) *author {
	return &author{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
}

func (a *author) name(prefix string) string {
	a.names++
	return fmt.Sprint(prefix, a.names)
}

func (a *author) path() string {
	return oneOf(a.Rand, "a/", "a/x/", "b/", "c/", "", "b/é :") + a.name("file") + ".py"
}

// line often repeats one that is there already.
func (a *author) line() string {
	return oneOf(a.Rand, "execute_query(same)", a.name("execute_query_")+"()") + " # SIM:" +
		oneOf(a.Rand, "confirmed", "needs_validation", "rejected", "unless=b/guard.py", "unless=docs/guard.md")
}

func (a *author) file() string {
	var text string
	for range 1 + a.IntN(3) {
		var body []string
		for a.IntN(4) == 0 {
			body = append(body, a.line())
		}
		text += function(a.name("handler"), body...)
	}
	return text
}

func (a *author) tree() tree {
	tr := tree{"README.md": "A shop.\n", "a/test_shop.py": function("test")}
	for range 1 + a.IntN(12) {
		tr[a.path()] = a.file()
	}
	return tr
}

func (a *author) edit(tr tree) tree {
	sources := only(slices.Sorted(maps.Keys(tr)), func(path string) bool { return strings.Contains(path, "file") })
	if len(sources) == 0 {
		return tr.with(a.path(), a.file())
	}
	insert := func(tr tree, line string) tree {
		path := oneOf(a.Rand, sources...)
		all := slices.Collect(strings.Lines(tr[path]))
		return tr.with(path, strings.Join(slices.Insert(all, min(len(all), 1+a.IntN(len(all)+1)), "    "+line+"\n"), ""))
	}
	path := oneOf(a.Rand, sources...)
	cut := marker.FindAllStringIndex(tr[path], -1)
	switch kind := a.IntN(9); {
	case kind == 0:
		return tr.with(a.path(), a.file())
	case kind == 1:
		return tr.with(path, "")
	case kind == 2:
		return tr.with(path, "").with(a.path(), tr[path])
	case kind == 3:
		return insert(tr, a.name("filler")+"()")
	case kind <= 5:
		return tr.with(oneOf(a.Rand, "b/guard.py", "docs/guard.md"), oneOf(a.Rand, "", "allow()\n", "check() # SIM:guard\n"))
	case kind == 6 || len(cut) == 0:
		return insert(tr, a.line())
	}
	at := oneOf(a.Rand, cut...)
	start := strings.LastIndex(tr[path][:at[0]], "\n") + 1
	without := tr.with(path, tr[path][:start]+tr[path][at[1]+1:])
	if a.IntN(3) == 0 {
		return without
	}
	return insert(without, strings.TrimSpace(tr[path][start:at[1]]))
}

// unruly returns a repository whose agents do whatever they may, short of failing or objecting.
func unruly(t *rapid.T, a *author) *repo {
	r := newRepo(t, rapid.SampledFrom(profiles).Draw(t, "profile"))
	r.settings.PackBytes = rapid.SampledFrom([]int{100_000, 1500}).Draw(t, "pack")
	r.order, r.player = a.Rand, player{dice: a.Rand, demands: rapid.SampledFrom([]float64{0, 0.3}).Draw(t, "demands")}
	return r
}

// troubled draws everything that can go wrong in the next run.
func troubled(t *rapid.T, r *repo) {
	r.settings.Budget = rapid.OneOf(rapid.Just(0), rapid.IntRange(1, 40)).Draw(t, "budget")
	r.settings.Scope = rapid.SampledFrom([][]string{nil, nil, {"a"}, {"b", "c/*.py"}}).Draw(t, "scope")
	r.player.refusals = rapid.SampledFrom([]float64{0, 0, 0.1, 1}).Draw(t, "refusals")
	r.player.objections = rapid.SampledFrom([]float64{0, 0.5}).Draw(t, "objections")
	r.stalls = rapid.SampledFrom([]float64{0, 0.3}).Draw(t, "stalls")
	r.stopAfter = rapid.OneOf(rapid.Just(0), rapid.Just(0), rapid.IntRange(1, 12)).Draw(t, "stop")
}

func TestEveryRunKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newAuthor(t)
		r := unruly(t, a)
		troubled(t, r)
		r.watch = func(s *State, launched []Launch) {
			for _, launch := range launched {
				role := launch.Spec.Assignment.Role
				if role != task.Critic && s.Stage == Hunting && s.left() < s.critics() {
					t.Fatalf("a %s took the critics' reserve", role)
				}
			}
		}
		got := r.audit(a.tree())
		for _, agent := range got.Details.Agents {
			if agent.Failure != "" {
				expect(t, "incomplete after "+agent.ID+" failed", got.IsIncomplete(), true)
			}
		}
		if got.IsIncomplete() {
			return
		}
		records := got.records()
		expect(t, "each record once", records, task.Union(records))
		if len(r.settings.Scope) > 0 { // a unit may reach beyond the scope
			in := set(deserved(got.snap, r.settings.Scope...))
			records = only(records, func(record string) bool { return in[record] })
		}
		expect(t, "records", records, deserved(got.snap, r.settings.Scope...))
	})
}

func TestFingerprintsIgnoreTheOrderOfArrival(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newAuthor(t)
		tr := a.tree()
		one, other := unruly(t, a).audit(tr), unruly(t, a).audit(tr)
		if !one.IsIncomplete() && !other.IsIncomplete() {
			expect(t, "fingerprints", one.fingerprints(), other.fingerprints())
		}
	})
}

func TestIncrementalRunsFindWhatAFullRunFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newAuthor(t)
		r, tr := unruly(t, a), a.tree()
		var live []string
		for range 4 {
			got := r.audit(tr)
			if got.IsIncomplete() {
				expect(t, "outcome", got.outcome(), reasonWaveLimit)
			}
			expect(t, "records", got.records(), deserved(got.snap))
			accounted := map[string]bool{}
			for _, fixed := range got.Details.Fixed {
				accounted[fixed.Fingerprint] = true
			}
			before := live
			live = nil
			for _, f := range only(got.Findings, func(f contract.Record) bool { return f.Verdict != contract.Rejected }) {
				live, accounted[f.Fingerprint] = append(live, f.Fingerprint), true
				expect(t, "still there", got.Details.Records[f.Fingerprint].History == contract.StillThere, slices.Contains(before, f.Fingerprint))
			}
			expect(t, "neither there nor fixed", only(before, func(f string) bool { return !accounted[f] }), nil)
			for range 1 + a.IntN(3) {
				tr = a.edit(tr)
			}
		}
	})
}

func TestACalmRunMendsWhatTroubledRunsLeft(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := newAuthor(t)
		r, tr := unruly(t, a), a.tree()
		for range 3 {
			troubled(t, r)
			base := tr
			tr = a.edit(a.edit(tr))
			r.audit(tr, func(in *Input) {
				in.Profile, in.RefreshPercent, in.HunterModel = oneOf(a.Rand, profiles...), 30, oneOf(a.Rand, "model-1", "model-2")
				switch a.IntN(7) {
				case 0:
					in.Full = true
				case 1:
					in.Deepen = true
				case 2:
					in.Snapshot = tr.snapshot("a")
				case 3:
					in.Base = base.snapshot()
				}
			})
		}
		r.settings.Budget, r.settings.Scope, r.stalls, r.player = 0, nil, 0, player{}
		got := r.audit(tr)
		expect(t, "outcome", got.outcome(), "complete")
		expect(t, "records", task.Union(got.records()), deserved(got.snap))
		again := r.audit(tr)
		expect(t, "agents of an unchanged run", again.roles(), nil)
		expect(t, "its records", again.fingerprints(), got.fingerprints())
	})
}
