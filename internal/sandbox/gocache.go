package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// commonGoPackages, with their imports, are most of what a check links.
const commonGoPackages = "testing testing/internal/testdeps net/http/httptest net/http/httputil encoding/json encoding/xml " +
	"database/sql html/template os/exec log/slog archive/tar archive/zip"

var goBuild = regexp.MustCompile(`\bgo\s+(-C\s+\S+\s+)?(test|run|build|install|generate)\b`)

func (c Command) buildsGo() bool {
	return goBuild.MatchString(c.Script) || slices.ContainsFunc(c.Files, func(f File) bool {
		return strings.HasSuffix(f.Path, ".go") || goBuild.MatchString(f.Content)
	})
}

// attachGoCache lays the compiled standard library under the session's build
// cache, at its first Go command. The shared layer is built where no target's
// code is present, and a session's writes stay its own, so that no check can
// poison another's build.
func (s *Session) attachGoCache(ctx context.Context, c Command) error {
	if s.goCache || !c.buildsGo() {
		return nil
	}
	h, repo := s.host, s.source.Repo
	dir, err := shared(ctx, h, h.goCaches, h.mountsKey(repo), func(ctx context.Context) (string, error) { return h.goCache(ctx, repo) })
	if err != nil {
		return fmt.Errorf("prepare the Go build cache: %w", err)
	}
	// A full tmpfs has no room for the overlay's own files.
	if dir == "" || s.space.full() {
		return nil
	}
	plan := &mountPlan{}
	plan.overlay(dir, "gocache")
	err = s.space.mount(ctx, plan)
	s.goCache = err == nil
	return err
}

func goVersion(toolchains []string) string {
	for _, toolchain := range toolchains {
		if version, ok := strings.CutPrefix(toolchain, "go "); ok {
			return version
		}
	}
	return ""
}

// goCache returns the folder of the shared layer, building it if need be. It
// is "" without a Go that can build; checks then show Go's own complaint.
func (h *Host) goCache(ctx context.Context, repo string) (string, error) {
	found, err := h.toolchains(ctx, repo)
	if err != nil || goVersion(found) == "" {
		return "", err
	}
	kept := filepath.Join(realPath(cmp.Or(h.config.Dir, h.cache.dir)), "gocache-v1-"+goVersion(found)+"-"+digest(h.mountsKey(repo)+h.goPackages))
	if _, ok := ownDir(kept); ok {
		return filepath.Join(kept, "cache"), nil
	}
	s, err := h.open(emptySource(repo), Limits{TimeSeconds: 900, CPUSeconds: 900, DiskMB: 1024}.withDefaults())
	if err != nil {
		return "", err
	}
	defer s.Close()
	s.goCache = true
	if result, err := s.Run(ctx, Command{Script: "go build " + h.goPackages}); err != nil || result.Exit != 0 {
		return "", err
	}
	fresh, err := os.MkdirTemp(h.cache.dir, "gocache-")
	if err != nil {
		return "", err
	}
	if err := s.exportGoCache(filepath.Join(fresh, "cache")); err != nil {
		return "", errors.Join(err, os.RemoveAll(fresh))
	}
	if os.Rename(fresh, kept) != nil { // another worker was first, and ours serves as well
		kept = fresh
	}
	return filepath.Join(kept, "cache"), nil
}

func (s *Session) exportGoCache(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.space == nil {
		return errClosed
	}
	built, err := fs.Sub(s.space.root.FS(), "gocache")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, built); err != nil {
		return err
	}
	if _, err := handOver(dir); err != nil {
		return err
	}
	// Go touches entries that look old, which would copy them into each session.
	future := time.Now().AddDate(10, 0, 0)
	return filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, os.Chtimes(name, future, future))
	})
}
