package skill

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
)

// metadata is the little of run-metadata.json that an import uses.
type metadata struct {
	Target      string
	SourceRef   json.RawMessage   `json:"source_ref"`
	RunStatus   string            `json:"run_status"`
	PathMapping map[string]string `json:"path_mapping"`
	Parts       []string
}

var (
	commitID = regexp.MustCompile(`\b[0-9a-f]{7,64}\b`)
	fullID   = regexp.MustCompile(`\b([0-9a-f]{40}|[0-9a-f]{64})\b`)
)

func (r *reader) source(err error) {
	if err != nil {
		r.unreadable(contract.MetadataFile, err, "the audited commit is not known")
		return
	}
	var ref string
	var fields struct{ Commit, SHA, Head, Revision, Ref, Branch string }
	if json.Unmarshal(r.meta.SourceRef, &ref) != nil && json.Unmarshal(r.meta.SourceRef, &fields) == nil {
		ref = cmp.Or(fields.Commit, fields.SHA, fields.Head, fields.Revision, fields.Ref, fields.Branch)
		r.defect("source_ref is an object rather than a string; only the revision that it names was taken.")
	}
	commit := cmp.Or(fullID.FindString(ref), commitID.FindString(ref))
	r.SourceRef = cmp.Or(commit, contract.Plain(contract.Clip(ref, 200)))
	if commit == "" {
		r.defect("source_ref names no commit, so the cited lines may have moved.")
	}
	if r.meta.RunStatus != string(contract.RunComplete) {
		r.defect("The run does not say that it is complete: its run_status is %q.", contract.Clip(r.meta.RunStatus, 40))
	}
}

func (r *reader) unreadable(name string, err error, consequence string) {
	if errors.Is(err, fs.ErrNotExist) {
		r.defect("There is no %s, so %s.", name, consequence)
	} else {
		r.defect("%s cannot be read (%v), so %s.", name, err, consequence)
	}
}

// unit is a unit of the ledger, or one of its attempts.
type unit struct {
	Fingerprints []string         `json:"result_fingerprints"`
	Checks       []contract.Check `json:"local_checks"`
	Attempts     []unit
}

// ledger reports records that the ledger does not bear out.
func (r *reader) ledger(records []record, ledger []unit, err error) {
	ran := map[string]bool{} // has an entry for each fingerprint on a unit
	for _, u := range ledger {
		for _, a := range append(u.Attempts, u) {
			kept := slices.ContainsFunc(a.Checks, r.kept)
			for _, fingerprint := range a.Fingerprints {
				ran[fingerprint] = ran[fingerprint] || kept
			}
		}
	}
	if err != nil {
		r.unreadable(contract.LedgerFile, err, "nothing shows what was examined")
	}
	r.affected("On no unit of the ledger", namesOf(records, func(rec record) bool {
		_, onUnit := ran[rec.Fingerprint]
		return !onUnit
	}))
	r.affected("Confirmed, but never run as far as the folder shows: no local check left an artifact", namesOf(records, func(rec record) bool {
		return rec.confirmed() && !ran[rec.Fingerprint]
	}))
}

// kept reports whether the check ran something, and the folder has its artifact.
func (r *reader) kept(c contract.Check) bool {
	info, err := fs.Lstat(r.fsys, c.Artifact)
	return c.Method == contract.MethodLocal && err == nil && info.Mode().IsRegular()
}

// validity reports, in one defect, whatever else breaks the contract.
func (r *reader) validity() {
	result, err := validate.FS(r.fsys, nil)
	if err != nil {
		r.defect("The folder cannot be validated: %v.", err)
	} else if !result.Valid() {
		r.defect("The folder breaks the file contract, first at %s. `coordinator validate` lists its errors.", result.Errors[0])
	}
}
