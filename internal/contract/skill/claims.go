package skill

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// record is an element of findings.json, in either revision.
type record struct {
	Verdict, Fingerprint, Title, Description string
	RootCause                                string `json:"root_cause"`
	ClaimedRootCause                         string `json:"claimed_root_cause"`
	Trace, Evidence                          []citation
	Execution                                struct {
		Observed string `json:"observed_result"`
	}
}

type citation struct {
	Kind, File, Scope, Description string
	Line                           json.RawMessage
}

// firstNumber finds the line in 12, "12" and "12-20".
var firstNumber = regexp.MustCompile(`^"?[Ll]?(\d{1,9})\b`)

// line is 0 where the citation has none.
func (c citation) line() int {
	m := firstNumber.FindSubmatch(c.Line)
	if m == nil {
		return 0
	}
	n, _ := strconv.Atoi(string(m[1])) // nine digits always fit
	return n
}

// verdict is empty where the record's is not one of the skill's.
func (r record) verdict() contract.Verdict {
	v := contract.Verdict(strings.ToLower(strings.TrimSpace(r.Verdict)))
	if v == contract.Confirmed || v == contract.NeedsValidation || v == contract.Rejected {
		return v
	}
	return ""
}

func (r record) confirmed() bool { return r.verdict() == contract.Confirmed }

func (r record) september() bool {
	return r.Fingerprint != "" || r.Execution.Observed != "" || r.verdict() == contract.NeedsValidation
}

// atLineOne reports whether the record cites several places, and all at the top of their files.
func (r record) atLineOne() bool {
	cited := slices.Concat(r.Trace, r.Evidence)
	return len(cited) > 1 && !slices.ContainsFunc(cited, func(c citation) bool { return c.line() > 1 })
}

func (r *reader) claims(records []record) {
	seen := map[string]bool{}
	var repeated []record
	for _, rec := range records {
		trace := r.trace(rec)
		if rec.verdict() == "" || len(trace) == 0 {
			continue
		}
		cause := cmp.Or(rec.RootCause, rec.ClaimedRootCause, rec.Description, rec.Title)
		claim := Claim{
			Title: cmp.Or(contract.LedgerText(rec.Title), "Untitled claim"), Verdict: rec.verdict(), Trace: trace,
			Description: contract.LedgerText(cmp.Or(rec.Description, cause)), RootCause: contract.LedgerText(cause),
		}
		if seen[rec.Fingerprint] {
			repeated = append(repeated, rec)
		} else if contract.IsFingerprint(rec.Fingerprint) {
			claim.Fingerprint, seen[rec.Fingerprint] = rec.Fingerprint, true
		}
		r.Claims = append(r.Claims, claim)
	}
	r.affected("A fingerprint that an earlier record has, so imported without one", namesOf(repeated, func(record) bool { return true }))
	r.claimDefects(records)
}

func (r *reader) claimDefects(records []record) {
	r.affected("No known verdict, so not imported", namesOf(records, func(rec record) bool { return rec.verdict() == "" }))
	r.affected("No trace that cites a file of the repository, so not imported", namesOf(records, func(rec record) bool {
		return rec.verdict() != "" && len(r.trace(rec)) == 0
	}))
	r.affected("Trace steps outside the repository, which were dropped", namesOf(records, func(rec record) bool {
		kept := len(r.trace(rec))
		return kept > 0 && kept < len(rec.Trace)
	}))
	r.affected("Trace steps with no line, which were put at line 1", namesOf(records, func(rec record) bool {
		return slices.ContainsFunc(rec.Trace, func(c citation) bool { return c.line() == 0 })
	}))
	r.affected("Every citation is at line 1, so the lines locate nothing", namesOf(records, record.atLineOne))
}

func (r *reader) trace(rec record) []contract.TraceStep {
	var steps []contract.TraceStep
	for _, c := range rec.Trace {
		if file, ok := r.meta.relative(c.File); ok {
			steps = append(steps, contract.TraceStep{
				Kind: contract.Propagation, File: file, Line: max(c.line(), 1),
				Scope: cmp.Or(contract.LedgerText(c.Scope), "unknown"), Description: cmp.Or(contract.LedgerText(c.Description), "Not described."),
			})
		}
	}
	if len(steps) > 0 {
		steps[0].Kind = contract.Entrypoint
		steps[len(steps)-1].Kind = contract.Sink
	}
	return steps
}

var drive = regexp.MustCompile(`^[A-Za-z]:/`)

// relative turns a cited file into a path of the repository. Runs on Windows write backslashes, and
// some write the target's own path in front.
func (m metadata) relative(file string) (string, bool) {
	slashed := func(s string) string { return path.Clean(strings.ReplaceAll(strings.TrimSpace(s), `\`, "/")) }
	if _, ok := m.PathMapping[file]; ok {
		file = (&contract.Metadata{PathMapping: m.PathMapping}).DecodePath(file)
	} else if file = slashed(file); path.IsAbs(file) || drive.MatchString(file) {
		file = strings.TrimPrefix(file, slashed(m.Target)+"/")
	}
	return file, file != "." && fs.ValidPath(file) && !drive.MatchString(file) && !strings.HasPrefix(file, "~/")
}
