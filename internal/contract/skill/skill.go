// Package skill reads the run folders of Cloudflare's security-audit skill, for import. Models wrote
// them, so it takes what it can, trusts none of it, and says what is wrong.
package skill

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/validate"
)

// The revisions of the skill's formats.
const (
	September = "2026-09"
	June      = "2026-06"
)

// maxFileBytes is well above the skill's own limit, which its runs do not always keep.
const maxFileBytes = 32 << 20

// Import is what a folder claims.
type Import struct {
	Revision string `json:"revision"`
	// SourceRef is the audited commit where the metadata gives one, else its own words, or empty.
	SourceRef string  `json:"source_ref"`
	Claims    []Claim `json:"claims"`
	// Defects are sentences that are safe to print.
	Defects []string `json:"defects"`
}

// Claim is a record to verify, whatever its verdict.
type Claim struct {
	// Fingerprint is empty in the June revision, and where the record's own is not legal.
	Fingerprint string `json:"fingerprint,omitempty"`
	Title       string `json:"title"`
	Description string `json:"description"`
	RootCause   string `json:"root_cause"`
	// Verdict is as claimed.
	Verdict contract.Verdict `json:"verdict"`
	// Trace has at least one step. Its paths are true, relative and inside the repository, and its
	// lines count from 1, but nothing has held them against the source.
	Trace []contract.TraceStep `json:"trace"`
}

// Read reads the run folder dir. Only findings.json is needed. A file of that name in another tool's
// shape is refused.
func Read(dir string) (Import, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Import{}, fmt.Errorf("cannot import: %w; give the folder that holds %s", err, contract.FindingsFile)
	}
	defer root.Close()
	r := reader{fsys: root.FS()}
	if err := r.read(); err != nil {
		return Import{}, fmt.Errorf("cannot import %s: %w", dir, err)
	}
	return r.Import, nil
}

type reader struct {
	Import
	fsys fs.FS
	meta metadata
}

func (r *reader) defect(format string, args ...any) {
	r.Defects = append(r.Defects, contract.Plain(fmt.Sprintf(format, args...)))
}

// affected reports a defect that some records share, naming the first few.
func (r *reader) affected(what string, names []string) {
	const shown = 5
	if len(names) == 0 {
		return
	}
	list := strings.Join(names[:min(shown, len(names))], "; ")
	if len(names) > shown {
		list += "; …"
	}
	r.defect("%s: %s (%s).", what, contract.Plural(len(names), "record"), list)
}

// load decodes a file leniently: a field of the wrong type stays zero.
func (r *reader) load(name string, v any) error {
	data, err := validate.ReadFile(r.fsys, name, maxFileBytes)
	if err != nil {
		return err
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF")), v)
	var mistyped *json.UnmarshalTypeError
	if errors.As(err, &mistyped) {
		return nil
	}
	return err
}

func (r *reader) read() error {
	metaErr := r.load(contract.MetadataFile, &r.meta)
	records, err := r.records()
	if err != nil {
		return err
	}
	var ledger []unit
	ledgerErr := r.load(contract.LedgerFile, &ledger)
	r.Revision = September
	if errors.Is(ledgerErr, fs.ErrNotExist) && !slices.ContainsFunc(records, record.september) {
		r.Revision = June
	}
	r.source(metaErr)
	r.claims(records)
	if r.Revision == June {
		r.defect("The June revision has no ledger, so nothing shows what was examined.")
		r.affected("Confirmed, but never run, because the June revision records only an expected result", namesOf(records, record.confirmed))
		return nil
	}
	r.ledger(records, ledger, ledgerErr)
	r.validity()
	return nil
}

func (r *reader) records() ([]record, error) {
	var records []record
	err := r.load(contract.FindingsFile, &records)
	const foreign = contract.FindingsFile + " is not in the format of the security-audit skill"
	const remedy = "; for another scanner's results, give its SARIF to `coordinator audit --hits`"
	usable := func(rec record) bool { return rec.verdict() != "" && len(rec.Trace) > 0 }
	switch {
	case len(r.meta.Parts) > 0 && errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the run is split: import each of its part-N folders")
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("it has no " + contract.FindingsFile + ": give the folder of one run, such as run-1")
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read: %w", contract.FindingsFile, err)
	case records == nil:
		return nil, errors.New(foreign + ", which is a JSON array of records" + remedy)
	case !slices.ContainsFunc(records, usable) && slices.ContainsFunc(records, func(rec record) bool { return rec.verdict() != contract.Rejected }):
		return nil, errors.New(foreign + ": no record has both a verdict (confirmed, needs_validation or rejected) and a trace" + remedy)
	}
	return records, nil
}

func namesOf(records []record, is func(record) bool) []string {
	var names []string
	for i, rec := range records {
		if is(rec) {
			names = append(names, contract.Clip(cmp.Or(rec.Fingerprint, rec.Title, fmt.Sprint("record ", i+1)), 80))
		}
	}
	return names
}
