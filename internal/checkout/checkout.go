// Package checkout turns a folder, a repository or a git URL into a redacted snapshot.
//
// The target is hostile. Git never sees its configuration or hooks, runs no filter, enters no
// submodule and asks no question, and no link is followed.
package checkout

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/secrets"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// The failures that callers can tell apart with errors.Is. Only ErrUnreachable may pass by itself.
var (
	ErrBadTarget   = errors.New("invalid target")
	ErrNotFound    = errors.New("target not found")
	ErrUnreachable = errors.New("repository unreachable")
	ErrEmpty       = errors.New("nothing to audit")
	ErrBadRef      = errors.New("unusable revision")
	ErrTooLarge    = errors.New("target too large")
)

// Credential signs in to an HTTP git host. It reaches git through the environment only.
type Credential struct{ Username, Password string }

// Request says what to take.
type Request struct {
	Target   string   // a folder, a bare repository or a git URL
	Ref      string   // empty for a folder as it stands, or a repository's default branch
	DiffBase string   // a revision whose merge base with the target is also taken
	Exclude  []string // as snapshot.MatchPath takes them
	// MirrorDir keeps a mirror of each URL between calls. If empty, every call fetches afresh.
	MirrorDir string
	// Credential replaces the user's own credential helpers.
	Credential *Credential
	// Previous spares unchanged files the secret scan, and is returned itself if nothing changed.
	Previous *snapshot.Snapshot
}

// Result is what was taken.
type Result struct {
	Snapshot      *snapshot.Snapshot
	Base          *snapshot.Snapshot // the merge base, when DiffBase is set
	Commit        string             // empty for a folder with no commits
	BaseCommit    string
	Branch        string // empty unless a branch was taken
	Dirty         bool   // the folder differs from Commit, or has none
	DefaultBranch bool   // Branch is the repository's default
}

// Take makes the snapshot. A folder is taken as it stands, less what git ignores. With Ref, a bare
// repository or a URL, it is the tree at that commit.
func Take(ctx context.Context, req Request) (Result, error) {
	location, err := Locate(req.Target)
	if err != nil {
		return Result{}, err
	}
	if err := snapshot.CheckPatterns(req.Exclude); err != nil {
		return Result{}, fmt.Errorf("%w: %w", ErrBadTarget, err)
	}
	for _, ref := range []string{req.Ref, req.DiffBase} {
		if strings.HasPrefix(ref, "-") || strings.ContainsAny(ref, ":*?[\\ \t\r\n\x00") {
			return Result{}, fmt.Errorf("%w: %q is not a branch, tag or commit", ErrBadRef, ref)
		}
	}
	take := takeLocal
	if location.Remote {
		take = takeRemote
	}
	result, err := take(ctx, location.Target, req)
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", location.Target, err)
	}
	return result, nil
}

// revisions is a repository in which names can be turned into commits.
type revisions struct {
	git     git
	prefix  string // of the audited subfolder: empty, or ending in a slash
	resolve func(ctx context.Context, ref string) (revision, error)
}

type revision struct {
	commit, branch string
	isDefault      bool
}

// take finishes a checkout at head. Its files are read from the commit unless tree holds them.
func (r revisions) take(ctx context.Context, req Request, head revision, files *tree) (Result, error) {
	result := Result{Commit: head.commit, Branch: head.branch, DefaultBranch: head.isDefault}
	var err error
	if req.DiffBase != "" {
		if result.BaseCommit, err = r.mergeBase(ctx, req.DiffBase, head.commit); err != nil {
			return result, err
		}
	}
	if files == nil {
		if files, err = r.readCommit(ctx, head.commit, req.Exclude); err != nil {
			return result, err
		}
	}
	if len(files.entries) == 0 {
		return result, files.emptyError()
	}
	if result.Snapshot, err = files.pack(ctx, req.Previous); err != nil || req.DiffBase == "" {
		return result, err
	}
	if files, err = r.readCommit(ctx, result.BaseCommit, req.Exclude); err != nil {
		return result, err
	}
	result.Base, err = files.pack(ctx, result.Snapshot)
	return result, err
}

func (r revisions) mergeBase(ctx context.Context, ref, commit string) (string, error) {
	if commit == "" {
		return "", fmt.Errorf("%w: a folder with no commits cannot be compared with %q", ErrBadRef, ref)
	}
	base, err := r.resolve(ctx, ref)
	if err != nil {
		return "", err
	}
	id, err := r.git.line(ctx, "merge-base", base.commit, commit)
	if exitCode(err) == 1 {
		return "", r.git.badRef("%q shares no history with the audited commit", ref)
	}
	return id, err
}

// pack redacts the tree and makes its snapshot.
func (t *tree) pack(ctx context.Context, previous *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	if previous != nil && previous.ID == snapshot.Identify(t.entries, t.omitted) {
		return previous, nil
	}
	if err := secrets.Redact(ctx, t.entries, previous); err != nil {
		return nil, err
	}
	return snapshot.New(t.entries, t.omitted), nil
}
