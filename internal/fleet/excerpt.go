package fleet

import (
	"context"
	"errors"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
)

const (
	maxExcerptContext = 200
	// maxExcerptLine keeps a minified file from filling the answer.
	maxExcerptLine = 500
)

// ExcerptQuery names a line of the source that a run audited.
type ExcerptQuery struct {
	ID      string `json:"id"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Context int    `json:"context,omitempty" jsonschema:"lines on either side, up to 200"`
}

// Excerpt is part of a file, with its secrets replaced and its long lines clipped.
type Excerpt struct {
	File   string `json:"file"`
	Commit string `json:"commit,omitempty"`
	// First is the number of the first of Lines.
	First int      `json:"first"`
	Lines []string `json:"lines"`
}

// RunExcerpt returns the source around a line, as the run saw it.
func (s *Service) RunExcerpt(ctx context.Context, who access.Principal, q ExcerptQuery) (Excerpt, error) {
	run, err := s.run(ctx, who, q.ID, access.ReadSource)
	if err != nil {
		return Excerpt{}, err
	}
	if q.Context < 0 || q.Context > maxExcerptContext {
		return Excerpt{}, fault.Invalid.New("the context is from 0 to %d lines", maxExcerptContext)
	}
	if run.Snapshot == "" {
		return Excerpt{}, fault.NotFound.New("run %s has checked nothing out", run.ID)
	}
	snap, err := s.Shelf.Get(ctx, run.Repo, run.Snapshot)
	if errors.Is(err, blob.ErrNotFound) {
		err = fault.NotFound.New("the source of run %s is no longer kept", run.ID)
	}
	if err != nil {
		return Excerpt{}, err
	}
	file, ok := snap.File(q.File)
	if !ok || q.Line < 1 || q.Line > file.Lines {
		return Excerpt{}, fault.NotFound.New("the source of run %s has no line %d in %q", run.ID, q.Line, q.File)
	}
	excerpt := Excerpt{File: q.File, Commit: run.Commit, First: max(1, q.Line-q.Context)}
	for n := excerpt.First; n <= min(file.Lines, q.Line+q.Context); n++ {
		line, _ := snap.Line(q.File, n)
		excerpt.Lines = append(excerpt.Lines, contract.Clip(line, maxExcerptLine))
	}
	return excerpt, nil
}
