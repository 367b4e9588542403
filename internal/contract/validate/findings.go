package validate

import (
	"encoding/json"

	"github.com/auditfleet/auditfleet/internal/contract"
)

func (c *checker) findings(name string, items []any) {
	file := c.in(name)
	if len(items) > contract.MaxFindings {
		file.errorf("%d records, over the limit of %d: split the run by subsystem", len(items), contract.MaxFindings)
		return
	}
	file.sorted(items, "fingerprint")
	for i, item := range items {
		at, record := file.index(i), asObject(item)
		switch {
		case c.full():
			return
		case record.object("execution").has("expected_result") && !record.has("fingerprint"):
			at.errorf("a record of the June 2026 revision, which only `coordinator import` reads")
		case at.conforms(c.schemas.record, item):
			checkTrace(at.field("trace"), record.objects("trace"))
			checkRating(at.field("severity"), record.object("severity"))
			checkItemSizes(at, record, "trace", "evidence", "conditions", "blockers")
			checkItemSizes(at.field("execution"), record.object("execution"), "payloads")
			c.citations(at, record)
		}
	}
}

func checkTrace(at place, steps []object) {
	for i, step := range steps {
		kind, want := step.text("kind"), contract.Propagation
		switch {
		case len(steps) == 1 && kind == contract.Sink:
			continue
		case len(steps) == 1 && kind != contract.Entrypoint:
			want = "entrypoint or sink"
		case i == 0:
			want = contract.Entrypoint
		case i == len(steps)-1:
			want = contract.Sink
		}
		if kind != want {
			at.index(i).field("kind").errorf("step %d of %d must be %s, not %s", i+1, len(steps), want, kind)
		}
	}
}

func checkRating(at place, rating object) {
	overall, impact := contract.Severity(rating.text("overall_severity")), contract.Severity(rating.object("impact").text("score"))
	if overall.Rank() > impact.Rank() {
		at.field("overall_severity").errorf("%s exceeds the impact, which is %s", overall, impact)
	}
}

// checkItemSizes applies the limit on an item of a distinct array.
func checkItemSizes(at place, o object, keys ...string) {
	for _, key := range keys {
		for i, item := range o.list(key) {
			var size byteCounter
			enc := json.NewEncoder(&size)
			enc.SetEscapeHTML(false)
			if enc.Encode(item) == nil && int(size)-len("\n") > contract.MaxItemBytes {
				at.field(key).index(i).errorf("the item is over the limit of %d MiB", contract.MaxItemBytes>>20)
			}
		}
	}
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func (c *checker) citations(at place, record object) {
	if c.source == nil {
		return
	}
	for _, key := range []string{"trace", "evidence"} {
		for i, cited := range record.objects(key) {
			file, line := c.meta.paths.DecodePath(cited.text("file")), cited.number("line")
			if lines, ok := c.source.Lines(file); !ok {
				at.field(key).index(i).field("file").errorf("%q is not a file of the source", file)
			} else if line > float64(lines) {
				at.field(key).index(i).field("line").errorf("line %.0f is past the end of %q, which has %s", line, file, contract.Plural(lines, "line"))
			}
		}
	}
}
