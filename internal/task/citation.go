package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Reader knows which lines one agent was shown: its pack, and what its tools returned.
type Reader struct {
	snap     *snapshot.Snapshot
	pack     []string
	evidence *Evidence
}

// NewReader returns the reader of the agent that worked on spec.
func NewReader(spec *Spec, snap *snapshot.Snapshot, evidence *Evidence) Reader {
	return Reader{snap: snap, pack: spec.Pack, evidence: evidence}
}

// SawAny reports whether the agent was shown any part of the file.
func (r Reader) SawAny(path string) bool {
	return slices.Contains(r.pack, path) || len(r.evidence.Shown[path]) > 0
}

func (r Reader) saw(path string, line int) bool {
	return slices.Contains(r.pack, path) ||
		slices.ContainsFunc(r.evidence.Shown[path], func(s Span) bool { return s.From <= line && line <= s.To })
}

// Unseen returns the first stretch of the file that the agent was not shown.
func (r Reader) Unseen(path string) (Span, bool) {
	file, _ := r.snap.File(path)
	gap := Span{1, file.Lines}
	for _, shown := range r.evidence.Shown[path] {
		if shown.From > gap.From {
			gap.To = shown.From - 1
			break
		}
		gap.From = shown.To + 1
	}
	return gap, gap.From <= gap.To && !slices.Contains(r.pack, path)
}

// CheckCitation returns what is wrong with a citation, or "".
func (r Reader) CheckCitation(c Citation) string {
	file, ok := r.snap.File(c.File)
	if !ok {
		return fmt.Sprintf("there is no file %q", c.File)
	}
	line, ok := r.snap.Line(c.File, c.Line)
	switch {
	case !ok:
		return fmt.Sprintf("%q has %d lines, so no line %d", c.File, file.Lines, c.Line)
	case !r.saw(c.File, c.Line):
		return fmt.Sprintf("you have not been shown line %d of %q: read it first", c.Line, c.File)
	case !strings.Contains(Squeeze(line), Squeeze(c.Quote)):
		return fmt.Sprintf("line %d of %q does not contain %q; it reads %q",
			c.Line, c.File, contract.Clip(c.Quote, 120), contract.Clip(Squeeze(line), 200))
	}
	return ""
}

// Squeeze reduces every run of white space to one space, and trims the ends.
func Squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

func (c *checker) citations(where string, citations []Citation) {
	for _, citation := range citations {
		if problem := c.CheckCitation(citation); problem != "" {
			c.fail("%s: %s", where, problem)
		}
	}
}
