// Package secrets finds secrets in a tree and replaces each by a dummy of the same length.
//
// It runs the built-in rules of betterleaks, with validation off and with nothing in the tree able
// to configure or silence it, and adds suspicious names that are assigned literal values.
package secrets

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// span is a range of bytes in a document's text.
type span struct{ start, end int }

// hit is one secret. A key in PEM form has a span for each line, which leaves its quoting alone.
type hit struct {
	rule, description string
	spans             []span
	decoded           string // what the spans stand for, if they are encoded
}

// document is an entry's text: its bytes as they are, unless they are UTF-16.
type document struct {
	entry *snapshot.Entry
	text  string
	hits  []hit
}

// Redact replaces the secrets in each entry's Data, and lists them in its Secrets. It keeps line
// breaks and quoting. A hard-to-guess value is also replaced wherever else it appears.
//
// One value gets one dummy, and different values get different ones. A dummy is derived from the
// value's length and from where it first occurs, never from the value, so it can confirm no guess.
//
// Entries that previous holds with the same Hash and no secret are not scanned again, with the same
// result. It may be nil.
func Redact(ctx context.Context, entries []snapshot.Entry, previous *snapshot.Snapshot) error {
	docs := make([]*document, len(entries))
	for i := range entries {
		docs[i] = newDocument(&entries[i])
	}
	slices.SortFunc(docs, func(a, b *document) int { return cmp.Compare(a.entry.Path, b.entry.Path) })
	if err := scanAll(ctx, slices.DeleteFunc(slices.Clone(docs), knownClean(previous))); err != nil {
		return err
	}
	if values := newValueSet(docs); values != nil {
		if err := each(ctx, docs, func(d *document) { d.add(values.find(d.text)) }); err != nil {
			return err
		}
	}
	dummies := newDummies()
	for _, d := range docs {
		if err := d.rewrite(dummies); err != nil {
			return err
		}
	}
	return nil
}

func knownClean(previous *snapshot.Snapshot) func(*document) bool {
	if previous == nil || previous.Redaction != snapshot.RedactionVersion {
		return func(*document) bool { return false }
	}
	hadSecret := map[string]bool{}
	for _, secret := range previous.Secrets {
		hadSecret[secret.File] = true
	}
	return func(d *document) bool {
		f, ok := previous.File(d.entry.Path)
		return ok && f.Hash == d.entry.Hash && !hadSecret[f.Path]
	}
}

func each(ctx context.Context, docs []*document, do func(*document)) error {
	var group errgroup.Group
	queue := make(chan *document, len(docs))
	for _, d := range docs {
		queue <- d
	}
	close(queue)
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for d := range queue {
				if do(d); ctx.Err() != nil {
					return ctx.Err()
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func newDocument(e *snapshot.Entry) *document {
	data := e.Data
	if snapshot.IsUTF16(data) {
		data, _ = utf16Of(data).NewDecoder().Bytes(data) // it replaces what it cannot read
	}
	// Nothing writes to these bytes, and a copy would double the memory of a large tree.
	return &document{entry: e, text: unsafe.String(unsafe.SliceData(data), len(data))}
}

func utf16Of(data []byte) encoding.Encoding {
	if data[0] == 0xfe {
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
}

// The collector would let the scanner's garbage grow as large as the tree itself. Collecting after
// every collectBytes is cheap, because the tree's bytes hold no pointers.
const collectBytes = 16 << 20

func scanAll(ctx context.Context, docs []*document) error {
	bytes := 0
	for _, d := range docs {
		bytes += len(d.text)
	}
	if err := prepare(bytes); err != nil {
		return err
	}
	var scanned atomic.Int64
	return each(ctx, docs, func(d *document) {
		if size := int64(len(d.text)); scanned.Add(size)%collectBytes < size {
			runtime.GC()
		}
		shared.RLock()
		defer shared.RUnlock()
		specific, generic := shared.engine.detect(ctx, d.entry.Path, d.text)
		d.add(specific)
		d.add(findNamed(d.entry.Path, d.text))
		d.add(generic)
	})
}

// add takes the hits that cover something which earlier hits do not.
func (d *document) add(hits []hit) {
	if len(hits) == 0 {
		return
	}
	covered := make([]bool, len(d.text))
	mark := func(h hit) (isNew bool) {
		for _, s := range h.spans {
			for i := s.start; i < s.end; i++ {
				isNew, covered[i] = isNew || !covered[i], true
			}
		}
		return isNew
	}
	for _, h := range d.hits {
		mark(h)
	}
	for _, h := range hits {
		if mark(h) {
			d.hits = append(d.hits, h)
		}
	}
}

func (d *document) rewrite(dummies *dummies) (err error) {
	if len(d.hits) == 0 {
		return nil
	}
	if d.entry.Hash == "" {
		d.entry.Hash = snapshot.HashBytes(d.entry.Data)
	}
	data := []byte(d.text)
	for _, s := range d.spans() {
		copy(data[s.start:], dummies.of(d.text[s.start:s.end], d.entry.Path))
	}
	if snapshot.IsUTF16(d.entry.Data) {
		data, err = utf16Of(d.entry.Data).NewEncoder().Bytes(data)
	}
	d.entry.Data, d.entry.Secrets = data, d.secrets()
	return err
}

// spans returns what to replace, in order, with overlapping spans joined.
func (d *document) spans() []span {
	var all, joined []span
	for _, h := range d.hits {
		all = append(all, h.spans...)
	}
	slices.SortFunc(all, func(a, b span) int { return a.start - b.start })
	for _, s := range all {
		if n := len(joined); n > 0 && s.start < joined[n-1].end {
			joined[n-1].end = max(joined[n-1].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (d *document) secrets() []snapshot.Secret {
	slices.SortStableFunc(d.hits, func(a, b hit) int { return a.spans[0].start - b.spans[0].start })
	var secrets []snapshot.Secret
	line, counted := 1, 0
	for _, h := range d.hits {
		start, end := h.spans[0].start, h.spans[len(h.spans)-1].end
		line += strings.Count(d.text[counted:start], "\n")
		counted = start
		secrets = append(secrets, snapshot.Secret{
			Rule: h.rule, Description: h.description, File: d.entry.Path,
			Line: line, EndLine: line + strings.Count(d.text[start:end], "\n"),
		})
	}
	return slices.Compact(secrets)
}
