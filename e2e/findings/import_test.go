package findings_test

import (
	"testing"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
)

func TestImportedClaimsAreVerified(t *testing.T) {
	b := newBed(t)
	repo := b.Repo("app", files{"a.py": function("a", "SIM:confirmed"), "b.py": function("b", "fine"), "c.py": function("c", "fine"), "d.py": function("d", "fine")})
	b.Write(b.Dir, files{
		"september/" + contract.MetadataFile: `{"source_ref": {"commit": "abc1234"}}`,
		"september/" + contract.FindingsFile: `[
			{"verdict": "confirmed", "fingerprint": "theirs-a", "title": "Real", "trace": [{"file": "a.py", "line": 2}]},
			{"verdict": "confirmed", "fingerprint": "theirs-b", "title": "Made up", "trace": [{"file": "b.py", "line": 1}], "evidence": [{"file": "b.py", "line": 1}]},
			{"verdict": "needs_validation", "fingerprint": "theirs-gone", "title": "In no file", "trace": [{"file": "gone.py", "line": 4}]},
			{"verdict": "rejected", "fingerprint": "theirs-c", "title": "Given up by them", "trace": [{"file": "c.py", "line": 2}]}]`,
		"june/" + contract.FindingsFile:  `[{"verdict": "confirmed", "title": "From June", "trace": [{"file": "d.py", "line": 2}], "execution": {"expected_result": "It leaks."}}]`,
		"other/" + contract.FindingsFile: `{"findings": []}`,
	})
	b.Run("import", "september", "--repo", repo).Expect(0, "Imported 3 leads", "source_ref is an object", "at line 1", "Left out 1 record")
	b.Run("import", "june", "--repo", repo).Expect(0, "Imported 1 lead", "2026-06", "never run")
	b.Run("import", "june", "--repo", repo).Expect(0, "Nothing was added")
	b.Run("import", "other", "--repo", repo).Expect(2, "JSON array")
	b.Run("import", "june", "--repo", "nowhere").Expect(2)
	index(b.Bed, states{})

	b.Audit(0, repo)
	found := index(b.Bed, states{"a.py": open, "b.py": catalog.FindingRefuted, "d.py": catalog.FindingRefuted})
	same(t, "fingerprint", found["a.py"].Fingerprint, "theirs-a")
	same(t, "told of", [2]bool{b.wasTold("In no file"), b.wasTold("Given up by them")}, [2]bool{true, false})
	calls := b.Sim.Stats().Requests
	b.Audit(0, repo)
	same(t, "calls", b.Sim.Stats().Requests, calls)
}

func TestReproduce(t *testing.T) {
	b := newBed(t)
	repo := b.Repo("app", files{"a.py": function("a", "SIM:confirmed"), "b.py": function("b", "SIM:needs_validation")})
	_, out := b.Audit(0, repo)
	found := index(b.Bed, states{"a.py": open, "b.py": open})
	a, calls := found["a.py"], b.Sim.Stats().Requests
	b.Commit(repo, files{"a.py": function("a", "mended")})
	b.Run("findings", "reproduce", a.ID).Expect(0, "no longer appears", "does appear here on the audited commit")
	b.Run("findings", "reproduce", a.Fingerprint, "--ref", "HEAD~1").Expect(1, "still appears")
	b.Run("findings", "reproduce", found["b.py"].ID).Expect(2, "only a confirmed finding")

	alone := []string{"findings", "reproduce", a.Fingerprint, "--run-folder", out, "--target", repo, "--data-dir", b.Path("unused")}
	b.Run(append(alone, "--ref", a.Commit)...).Expect(1, "still appears")
	b.Run(append(alone, "--ref", "no-such-branch")...).Expect(2, "no-such-branch")
	b.Commit(repo, files{"a.py": "", "moved.py": function("a", "SIM:confirmed")})
	b.Run(alone...).Expect(3, "could not run", "a.py is not in this revision")
	same(t, "calls", b.Sim.Stats().Requests, calls)
}
