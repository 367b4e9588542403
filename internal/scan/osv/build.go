package osv

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/auditfleet/auditfleet/internal/scan/deps"
)

// maxRecord bounds one unpacked advisory. The largest, which list every version of a kernel, have a few MiB.
const maxRecord = 64 << 20

// Build writes a database made from OSV archives, which are zip files of advisories in JSON. It
// unpacks one advisory at a time and keeps only what matching needs. Of two copies of an advisory
// the later wins. It writes nothing unless every advisory could be read, and the same archives
// always give the same bytes.
func Build(w io.Writer, archives ...string) error {
	b := builder{kept: map[string]kept{}}
	for _, name := range archives {
		if err := b.addArchive(name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(b.header.Ecosystems) == 0 {
		return fmt.Errorf("found no advisories for %s: give OSV's all.zip of at least one of them", strings.Join(deps.Ecosystems(), ", "))
	}
	return b.write(w)
}

type builder struct {
	header header
	kept   map[string]kept
	size   int
}

type kept struct {
	modified time.Time
	lines    []string
}

func (b *builder) addArchive(name string) error {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return fmt.Errorf("cannot be read as an OSV archive (all.zip): %w", err)
	}
	defer archive.Close()
	c := coverage{named: map[string]int{}, alone: map[string]bool{}}
	for _, f := range archive.File {
		if path.Ext(f.Name) != ".json" || strings.HasPrefix(f.Name, "__MACOSX/") {
			continue
		}
		r, err := readRecord(f)
		if err != nil {
			return fmt.Errorf("%q is not an OSV advisory: %w", f.Name, err)
		}
		c.add(r)
		if err := b.keep(r); err != nil {
			return err
		}
	}
	if c.records == 0 {
		return errors.New("holds no advisories")
	}
	covered := c.ecosystems()
	b.header.Ecosystems = unique(append(b.header.Ecosystems, covered...))
	if len(covered) > 0 && (b.header.Date.IsZero() || c.latest.Before(b.header.Date)) {
		b.header.Date = c.latest.UTC()
	}
	return nil
}

func readRecord(f *zip.File) (*record, error) {
	if f.UncompressedSize64 > maxRecord { // the zip reader refuses an entry that outgrows its stated size
		return nil, fmt.Errorf("it is larger than %d MiB", maxRecord>>20)
	}
	in, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, err
	}
	if r.ID == "" {
		return nil, errors.New("it has no id")
	}
	return &r, nil
}

func (b *builder) keep(r *record) error {
	if old, ok := b.kept[r.ID]; ok && !r.Modified.After(old.modified) {
		return nil
	}
	lines, err := r.lines()
	if err != nil {
		return err
	}
	b.kept[r.ID] = kept{r.Modified, lines}
	b.size += len(r.ID)
	for _, line := range lines {
		b.size += len(line) + 1
	}
	if b.size > maxDatabase {
		return fmt.Errorf("the database would pass %d MiB: import fewer ecosystems", maxDatabase>>20)
	}
	return nil
}

func (b *builder) write(w io.Writer) error {
	var lines []string
	for _, k := range b.kept {
		lines = append(lines, k.lines...)
		b.header.Advisories += min(1, len(k.lines))
	}
	text, err := json.Marshal(b.header)
	if err != nil {
		return err
	}
	text = slices.Grow(text, b.size)
	for _, line := range unique(lines) {
		text = append(append(text, '\n'), line...)
	}
	enc, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	defer enc.Close()
	_, err = w.Write(enc.EncodeAll(text, fmt.Appendf(nil, "%s%d\n", magic, Format)))
	return err
}

// coverage works out which ecosystems an archive speaks for. npm's archive holds a few advisories
// that name a Maven package too, and must not make Maven look checked. So an ecosystem counts only
// if some advisory names it alone, or all name it.
type coverage struct {
	records int
	named   map[string]int
	alone   map[string]bool
	latest  time.Time
}

func (c *coverage) add(r *record) {
	c.records++
	if r.Modified.After(c.latest) {
		c.latest = r.Modified
	}
	var names []string
	for _, a := range r.Affected {
		names = append(names, a.Package.Ecosystem)
	}
	names = unique(names)
	for _, name := range names {
		c.named[name]++
		c.alone[name] = c.alone[name] || len(names) == 1 && r.Withdrawn == ""
	}
}

func (c *coverage) ecosystems() []string {
	return slices.DeleteFunc(deps.Ecosystems(), func(name string) bool { return !c.alone[name] && c.named[name] < c.records })
}
