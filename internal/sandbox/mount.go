package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Mount is a toolchain or package cache that commands may read.
type Mount struct {
	// Source is an absolute folder on the worker.
	Source string `json:"source" yaml:"source"`
	// Target is where it appears: absolute, or relative to the source root, as
	// for node_modules. The default is Source. A relative mount is left out
	// where the snapshot has something of that name.
	Target string `json:"target,omitempty" yaml:"target,omitempty"`
	// Env is set for every command. It is not secret.
	Env map[string]string `json:"env,omitempty" yaml:"env,omitempty"`
	// Path goes in front of PATH. A relative entry is below Target.
	Path []string `json:"path,omitempty" yaml:"path,omitempty"`
	// Repos are globs over repository names. Empty means all.
	Repos []string `json:"repos,omitempty" yaml:"repos,omitempty"`
	// Description tells agents what the mount holds.
	Description string `json:"description,omitempty" yaml:"description,omitempty"`
}

var envName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (m Mount) target() string { return filepath.Clean(cmp.Or(m.Target, m.Source)) }

// location is the mount's absolute path inside the sandbox.
func (m Mount) location() string { return below(srcDir, m.target()) }

func below(dir, p string) string {
	if filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(dir, p)
}

func (m Mount) appliesTo(repo string) bool {
	return len(m.Repos) == 0 || repo != "" && slices.ContainsFunc(m.Repos, func(glob string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(glob), strings.ToLower(repo))
	})
}

func (m Mount) validate(c Config) error {
	for name := range m.Env {
		if !envName.MatchString(name) || name == "PATH" {
			return fmt.Errorf("env cannot set %q: use a plain variable name, and path to extend PATH", name)
		}
	}
	for _, glob := range m.Repos {
		if !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("repos has the malformed glob %q", glob)
		}
	}
	if err := checkMountSource(m.Source, c); err != nil {
		return err
	}
	return checkMountTarget(m.target())
}

func checkMountSource(source string, c Config) error {
	if !filepath.IsAbs(source) {
		return errors.New("source must be an absolute path")
	}
	info, err := os.Stat(source)
	if err != nil || !info.IsDir() {
		return errors.New("source must be a folder that exists on this worker")
	}
	source = realPath(source)
	exposes := func(what string) error {
		return fmt.Errorf("it would expose %s: mount only the toolchain's or the cache's own folder", what)
	}
	if parent := filepath.Dir(source); parent == realPath("/home") || parent == "/Users" {
		return exposes("a home folder")
	}
	whole := append(homes(), "/etc", "/var", "/run", "/dev", os.TempDir())
	for _, dir := range whole {
		if within(realPath(dir), source) {
			return exposes(dir)
		}
	}
	for _, dir := range append(c.privateDirs(), "/proc", "/sys") {
		if within(dir, source) || within(source, dir) {
			return exposes(dir)
		}
	}
	if privileged() && info.Mode()&0o005 != 0o005 {
		return errors.New("commands of a root worker run as nobody, who cannot read it: use chmod -R o+rX")
	}
	return nil
}

func checkMountTarget(target string) error {
	if !filepath.IsAbs(target) {
		_, err := localPath(target)
		return err
	}
	for _, dir := range []string{srcDir, scratchDir, goCacheDir, depsDir, scriptFile, "/tmp", "/proc", "/dev"} {
		if within(target, dir) || within(dir, target) {
			return fmt.Errorf("target %s overlaps the sandbox's own %s: choose one such as /opt/NAME", target, dir)
		}
	}
	for _, dir := range systemDirs {
		if _, err := os.Stat(target); target == dir || err != nil && within(target, dir) {
			return fmt.Errorf("target %s cannot be made in the read-only %s: choose one such as /opt/NAME", target, dir)
		}
	}
	return nil
}

func homes() []string {
	dirs := []string{"/home", "/root"}
	if home, err := os.UserHomeDir(); err == nil && home != "/" {
		dirs = append(dirs, home)
	}
	return dirs
}

func (c Config) privateDirs() []string {
	var dirs []string
	for _, dir := range append([]string{c.Dir}, c.Private...) {
		if dir != "" {
			dirs = append(dirs, realPath(dir))
		}
	}
	return dirs
}

func (h *Host) mountsFor(repo string) []Mount {
	return slices.DeleteFunc(slices.Clone(h.config.Mounts), func(m Mount) bool { return !m.appliesTo(repo) })
}
