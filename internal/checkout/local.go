package checkout

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func takeLocal(ctx context.Context, dir string, req Request) (Result, error) {
	return discover(dir).take(ctx, dir, req)
}

func (l layout) take(ctx context.Context, dir string, req Request) (Result, error) {
	if l.gitDir == "" && cmp.Or(req.Ref, req.DiffBase) != "" {
		return Result{}, fmt.Errorf("%w: the folder is not tracked by git, so it has no %q", ErrBadRef, cmp.Or(req.Ref, req.DiffBase))
	}
	g, err := l.shadow()
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(g.dir)
	r := revisions{git: g, prefix: l.prefix, resolve: func(ctx context.Context, ref string) (revision, error) {
		return l.resolve(ctx, g, ref)
	}}
	if req.Ref != "" || l.workTree == "" {
		head, err := r.resolve(ctx, cmp.Or(req.Ref, "HEAD"))
		if err != nil {
			return Result{}, err
		}
		return r.take(ctx, req, head, nil)
	}
	state, err := l.readState(ctx, g.withUserIgnores(ctx))
	if err != nil {
		return Result{}, err
	}
	if l.prefix != "" && !state.hasFiles { // ignored by a repository above it, and so no part of that
		return layout{workTree: dir}.take(ctx, dir, req)
	}
	files, err := readFolder(ctx, dir, state, req.Exclude)
	if err != nil {
		return Result{}, err
	}
	head := revision{commit: state.commit}
	if head.commit != "" && state.branch != "" {
		head.branch = state.branch
		if head.isDefault, err = l.isDefault(ctx, g, head.branch); err != nil {
			return Result{}, err
		}
	}
	result, err := r.take(ctx, req, head, files)
	result.Dirty = state.dirty || head.commit == ""
	return result, err
}

// resolve also tries origin's branches, since a CI clone has no local branch but its own.
func (l layout) resolve(ctx context.Context, g git, ref string) (revision, error) {
	for _, name := range []string{ref, "origin/" + ref} {
		commit, err := g.commit(ctx, name)
		if err != nil {
			return revision{}, fmt.Errorf("%w: %w", ErrBadRef, err)
		}
		if commit == "" {
			continue
		}
		full, err := g.line(ctx, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)
		if err != nil {
			return revision{}, fmt.Errorf("%w: %w", ErrBadRef, err)
		}
		rev := revision{commit: commit, branch: branchName(full)}
		if rev.branch != "" {
			rev.isDefault, err = l.isDefault(ctx, g, rev.branch)
		}
		return rev, err
	}
	if ref == "HEAD" {
		return revision{}, fmt.Errorf("%w: the default branch has no commits; push one, or name a branch with --ref", ErrEmpty)
	}
	return revision{}, g.badRef("there is no branch, tag or commit %q", ref)
}

// branchName returns the branch that a full ref name stands for, or "".
func branchName(ref string) string {
	for _, prefix := range []string{"refs/heads/", "refs/remotes/origin/"} {
		if name, ok := strings.CutPrefix(ref, prefix); ok {
			return name
		}
	}
	return ""
}

// isDefault goes by a bare repository's HEAD or by origin's. With neither, the default is main,
// else master, else the branch of a repository that has no other.
func (l layout) isDefault(ctx context.Context, g git, branch string) (bool, error) {
	if l.workTree == "" {
		head, err := g.line(ctx, "rev-parse", "--symbolic-full-name", "HEAD")
		return err == nil && branchName(head) == branch, nil
	}
	branches := map[string]string{}
	hasOrigin := false
	err := g.records(ctx, '\n', func(line string) error {
		ref, target, _ := strings.Cut(line, " ")
		branches[branchName(ref)] = branchName(cmp.Or(target, ref))
		hasOrigin = hasOrigin || strings.HasPrefix(ref, "refs/remotes/")
		return nil
	}, "for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes/origin")
	if known := cmp.Or(branches["HEAD"], branches["main"], branches["master"]); known != "" {
		return known == branch, err
	}
	return len(branches) == 1 && !hasOrigin, err // a CI clone of a feature branch has one branch too
}

// Ignored reports whether the folder at path, which need not exist, is one that Take would leave
// out of target because git ignores it. It is false for a path outside the target.
func Ignored(ctx context.Context, target, path string) (bool, error) {
	location, err := Locate(target)
	if err != nil || location.Remote {
		return false, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return false, err
	}
	rel, err := filepath.Rel(location.Target, resolveExisting(path))
	if err != nil || rel == "." || !filepath.IsLocal(rel) {
		return false, nil
	}
	l := discover(location.Target)
	if l.workTree == "" {
		return false, nil
	}
	if l.prefix != "" {
		if outside, err := l.ignores(ctx, ""); err != nil {
			return false, err
		} else if outside {
			l = layout{workTree: location.Target}
		}
	}
	return l.ignores(ctx, filepath.ToSlash(rel)+"/")
}

// ignores takes a directory relative to the target, ending in a slash, or "" for the target itself.
func (l layout) ignores(ctx context.Context, dir string) (bool, error) {
	g, err := l.shadow()
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(g.dir)
	_, err = g.withUserIgnores(ctx).line(ctx, "check-ignore", "--quiet", "--", "./"+l.prefix+dir)
	if exitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// resolveExisting resolves the links in as much of an absolute path as exists.
func resolveExisting(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(resolveExisting(filepath.Dir(path)), filepath.Base(path))
}
